; An option reaches Enzyme: with -enzyme-inline a callee gets no derivative of its own.
;@ revisions: called inlined
;@[inlined] enzyme-flags: -enzyme-inline=1
;@ gradcheck

declare double @__enzyme_fwddiff(...)

define double @square(double %x) {
  %y = fmul double %x, %x
  ret double %y
}

define double @fourth_power(double %x) {
  %y = call double @square(double %x)
  %z = fmul double %y, %y
  ret double %z
}

define double @tangent(double %x, double %dx) {
  %d = call double (...) @__enzyme_fwddiff(ptr @fourth_power, double %x, double %dx)
  ret double %d
}

; CHECK-LABEL: define {{.*}}@fwddiffefourth_power(
; called: call {{.*}}@fwddiffesquare(
; inlined-NOT: @fwddiffesquare(
; inlined: fmul fast double %"x'", %x
; CHECK: fadd fast double
; CHECK-LABEL: {{^}}}

define i32 @main() {
  %d = call double @tangent(double 2.0, double 0.5)
  %wrong = fcmp une double %d, 16.0
  %status = zext i1 %wrong to i32
  ret i32 %status
}
