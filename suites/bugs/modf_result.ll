; Enzyme marks modf as only reading memory, so a call whose fraction is unused is dropped, even
; from a function that is not differentiated.
;@ execute
;@ skip-filecheck
;@ xfail: run-failure

declare double @modf(double, ptr)
declare double @__enzyme_fwddiff(...)

define double @whole(double %x) {
  %slot = alloca double
  store double 0.0, ptr %slot
  %fraction = call double @modf(double %x, ptr %slot)
  %y = load double, ptr %slot
  ret double %y
}

define i32 @main() {
  %d = call double (...) @__enzyme_fwddiff(ptr @whole, double 2.5, double 1.0)
  %y = call double @whole(double 2.5)
  %wrong = fcmp une double %y, 2.0
  %status = zext i1 %wrong to i32
  ret i32 %status
}
