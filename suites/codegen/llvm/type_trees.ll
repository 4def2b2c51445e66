; Type trees decide what a copy of bytes means. The two functions differ only in their
; `enzyme_type` attributes: the adjoint of one adds doubles, and of the other floats.

declare void @__enzyme_autodiff(...)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define void @copy_doubles(ptr %from, ptr %to) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr "enzyme_type"="{[-1]:Pointer, [-1,-1]:Float@double}" %from, i64 8, i1 false)
  ret void
}

define void @copy_floats(ptr %from, ptr %to) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr "enzyme_type"="{[-1]:Pointer, [-1,-1]:Float@float}" %from, i64 8, i1 false)
  ret void
}

; CHECK-LABEL: define {{.*}}@diffecopy_doubles(
; CHECK-NOT: {{memcpyadd_float|fadd fast float}}
; CHECK: {{memcpyadd_double|fadd fast double}}
; CHECK-LABEL: {{^}}}
; CHECK-LABEL: define {{.*}}@diffecopy_floats(
; CHECK-NOT: {{memcpyadd_double|fadd fast double}}
; CHECK: {{memcpyadd_float|fadd fast float}}
; CHECK-LABEL: {{^}}}

@from = global i64 0
@to = global i64 0
@double_sum = global double 1.0
@double_seed = global double 2.0
@float_sum = global [2 x float] [float 1.0, float 1.0]
@float_seed = global [2 x float] [float 4.0, float 4.0]

define i32 @main() {
  call void (...) @__enzyme_autodiff(ptr @copy_doubles, ptr @from, ptr @double_sum, ptr @to, ptr @double_seed)
  call void (...) @__enzyme_autodiff(ptr @copy_floats, ptr @from, ptr @float_sum, ptr @to, ptr @float_seed)
  %double = load double, ptr @double_sum
  %float = load float, ptr @float_sum
  %double_wrong = fcmp une double %double, 3.0
  %float_wrong = fcmp une float %float, 5.0
  %wrong = or i1 %double_wrong, %float_wrong
  %status = zext i1 %wrong to i32
  ret i32 %status
}
