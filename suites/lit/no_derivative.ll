; Enzyme must refuse a function whose body it cannot see, and name it.
; RUN: not %opt < %s %newLoadEnzyme -passes=enzyme -S -o %t.ll 2> %t.err
; RUN: FileCheck %s < %t.err

declare double @__enzyme_autodiff(...)
declare double @elsewhere(double)

define double @wrapper(double %x) {
  %y = call double @elsewhere(double %x)
  ret double %y
}

define double @slope(double %x) {
  %d = call double (...) @__enzyme_autodiff(double (double)* @wrapper, double %x)
  ret double %d
}

; CHECK: found for elsewhere
