; `enzyme_const` and `enzyme_dup` choose the activities: a shadow for one pointer, none for the other.

@enzyme_const = external global i32
@enzyme_dup = external global i32

declare void @__enzyme_autodiff(...)

define double @scale(ptr %factor, ptr %x) {
  %a = load double, ptr %factor
  %b = load double, ptr %x
  %y = fmul double %a, %b
  ret double %y
}

; CHECK-LABEL: define {{.*}}void @diffescale(
; CHECK-NOT: %"factor'"
; CHECK: [[OLD:%.+]] = load double, ptr %"x'"
; CHECK: [[NEW:%.+]] = fadd fast double {{.*}}[[OLD]]
; CHECK: store double [[NEW]], ptr %"x'"

@factor = global double 3.0
@x = global double 5.0
@dx = global double 10.0

define i32 @main() {
  call void (...) @__enzyme_autodiff(ptr @scale, ptr @enzyme_const, ptr @factor, ptr @enzyme_dup, ptr @x, ptr @dx)
  %d = load double, ptr @dx
  %wrong = fcmp une double %d, 13.0
  %status = zext i1 %wrong to i32
  ret i32 %status
}
