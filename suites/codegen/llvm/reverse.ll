; Reverse mode on a scalar, as Enzyme writes it and after LLVM's optimiser.
;@ opt-level: 0 2
;@ gradcheck

declare double @__enzyme_autodiff(...)
declare double @llvm.sin.f64(double)

define double @wave(double %x) noinline {
  %y = call double @llvm.sin.f64(double %x)
  ret double %y
}

define double @slope(double %x) noinline {
  %d = call double (...) @__enzyme_autodiff(ptr @wave, double %x)
  ret double %d
}

; CHECK-LABEL: define {{.*}}@diffewave(
; O2-NOT: alloca
; CHECK: call fast double @llvm.cos.f64(double %x)
; O0: fmul fast double
; CHECK-LABEL: {{^}}}

define i32 @main() {
  %d = call double @slope(double 0.0)
  %wrong = fcmp une double %d, 1.0
  %status = zext i1 %wrong to i32
  ret i32 %status
}
