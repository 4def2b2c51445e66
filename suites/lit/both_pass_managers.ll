; The product rule, through each pass manager that this LLVM has.
; RUN: if [ %llvmver -lt 16 ]; then %opt < %s %loadEnzyme -enzyme -enzyme-preopt=false -mem2reg -instsimplify -simplifycfg -S | FileCheck %s; fi
; RUN: %opt < %s %newLoadEnzyme -passes="enzyme,function(mem2reg,instsimplify,%simplifycfg)" \
; RUN:   -enzyme-preopt=false -S | FileCheck %s

declare { double, double } @__enzyme_autodiff(...)

define double @area(double %width, double %height) {
  %a = fmul double %width, %height
  ret double %a
}

define { double, double } @slopes(double %width, double %height) {
  %d = call { double, double } (...) @__enzyme_autodiff(double (double, double)* @area, double %width, double %height)
  ret { double, double } %d
}

; CHECK-LABEL: define {{.*}} @diffearea(
; CHECK-DAG: fmul fast double %differeturn, %height
; CHECK-DAG: fmul fast double %differeturn, %width
