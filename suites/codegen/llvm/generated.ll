; The tangent of x sin(x), instruction by instruction. --bless writes the checks.
;@ gradcheck
;@ generate-checks

declare double @__enzyme_fwddiff(...)
declare double @llvm.sin.f64(double)

define double @swing(double %x) {
  %wave = call double @llvm.sin.f64(double %x)
  %y = fmul double %wave, %x
  ret double %y
}

define double @tangent(double %x, double %dx) {
  %d = call double (...) @__enzyme_fwddiff(ptr @swing, double %x, double %dx)
  ret double %d
}

; --- written by --bless for `CHECK`
; CHECK-LABEL: define {{.*}}double @fwddiffeswing(
; CHECK-SAME:  double{{.*}} %[[ARG0:[^ ,)]+]], double{{.*}} %[[ARG1:[^ ,)]+]])
; CHECK-NEXT:    %[[V0:[^ ,)]+]] = call double @llvm.sin.f64(double %[[ARG0]])
; CHECK-NEXT:    %[[V1:[^ ,)]+]] = call fast double @llvm.cos.f64(double %[[ARG0]])
; CHECK-NEXT:    %[[V2:[^ ,)]+]] = fmul fast double %[[ARG1]], %[[V1]]
; CHECK-NEXT:    %[[V3:[^ ,)]+]] = fmul fast double %[[V2]], %[[ARG0]]
; CHECK-NEXT:    %[[V4:[^ ,)]+]] = fmul fast double %[[ARG1]], %[[V0]]
; CHECK-NEXT:    %[[V5:[^ ,)]+]] = fadd fast double %[[V3]], %[[V4]]
; CHECK-NEXT:    ret double %[[V5]]
; CHECK-NEXT:  {{^}}}
; --- end of what --bless wrote
