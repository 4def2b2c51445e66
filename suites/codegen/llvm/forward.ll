; Forward mode on floats: the quotient rule.
;@ gradcheck

declare float @__enzyme_fwddiff(ptr, float, float, float, float)

define float @ratio(float %x, float %y) {
  %r = fdiv float %x, %y
  ret float %r
}

define float @tangent(float %x, float %dx, float %y, float %dy) {
  %d = call float @__enzyme_fwddiff(ptr @ratio, float %x, float %dx, float %y, float %dy)
  ret float %d
}

; CHECK-LABEL: define {{.*}}float @fwddifferatio(
; CHECK: [[TOP:%.+]] = fsub fast float
; CHECK: [[BOTTOM:%.+]] = fmul fast float %y, %y
; CHECK: [[TANGENT:%.+]] = fdiv fast float [[TOP]], [[BOTTOM]]
; CHECK: ret float [[TANGENT]]

define i32 @main() {
  %d = call float @tangent(float 3.0, float 1.0, float 2.0, float 4.0)
  %wrong = fcmp une float %d, -2.5
  %status = zext i1 %wrong to i32
  ret i32 %status
}
