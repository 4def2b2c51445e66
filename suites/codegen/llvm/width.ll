; `enzyme_width` carries two tangents through one call.
;@ gradcheck

declare [2 x double] @__enzyme_fwddiff(...)

define double @square(double %x) {
  %y = fmul double %x, %x
  ret double %y
}

; CHECK-LABEL: define {{.*}}[2 x double] @fwddiffe2square(
; CHECK-DAG: extractvalue [2 x double] %"x'", 0
; CHECK-DAG: extractvalue [2 x double] %"x'", 1
; CHECK: fadd fast double
; CHECK: ret [2 x double]

define i32 @main() {
  %d = call [2 x double] (...) @__enzyme_fwddiff(ptr @square, metadata !"enzyme_width", i64 2, double 3.0, double 1.0, double -0.5)
  %first = extractvalue [2 x double] %d, 0
  %second = extractvalue [2 x double] %d, 1
  %first_wrong = fcmp une double %first, 6.0
  %second_wrong = fcmp une double %second, -3.0
  %wrong = or i1 %first_wrong, %second_wrong
  %status = zext i1 %wrong to i32
  ret i32 %status
}
