; rustc once marked the wrapper of a derivative `noreturn`. The derivative is right and the program
; runs unoptimised; the optimiser believes the attribute, and leaves a trap after the call.
;@ opt-level: 0 2
;@ xfail: invalid-ir "a `noreturn` function returns"

declare double @__enzyme_autodiff(...)

; CHECK: define {{.*}}@d_square(
define double @square(double %x) {
  %y = fmul double %x, %x
  ret double %y
}

define double @d_square(double %x) noinline noreturn {
  %slope = call double (...) @__enzyme_autodiff(ptr @square, double %x)
  ret double %slope
}

define i32 @main() {
  %slope = call double @d_square(double 3.0)
  %wrong = fcmp une double %slope, 6.0
  %status = zext i1 %wrong to i32
  ret i32 %status
}
