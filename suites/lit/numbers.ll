; The derivative of 1/x is run at one point by lli, and checked at many by the harness.
;@ gradcheck
; DEFINE: %{differentiate} = %opt < %s %newLoadEnzyme -passes=enzyme -S
; RUN: %{differentiate} > %t.ll && %lli %t.ll

declare double @__enzyme_autodiff(...)

define double @reciprocal(double %x) {
  %y = fdiv double 1.0, %x
  ret double %y
}

define double @slope(double %x) {
  %d = call double (...) @__enzyme_autodiff(double (double)* @reciprocal, double %x)
  ret double %d
}

define i32 @main() {
  %d = call double @slope(double 2.0)
  %wrong = fcmp une double %d, -0.25
  %status = zext i1 %wrong to i32
  ret i32 %status
}
