; A loop of three squarings: the reverse pass reads each iteration's value from a cache.
;@ gradcheck

declare double @__enzyme_autodiff(...)

define double @eighth_power(double %x) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %y = phi double [ %x, %entry ], [ %squared, %loop ]
  %squared = fmul double %y, %y
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, 3
  br i1 %done, label %exit, label %loop
exit:
  ret double %squared
}

define double @slope(double %x) {
  %d = call double (...) @__enzyme_autodiff(ptr @eighth_power, double %x)
  ret double %d
}

; CHECK-LABEL: define {{.*}}@diffeeighth_power(
; CHECK: call {{.*}}@malloc(i64 24)
; CHECK: store double %y,
; CHECK-DAG: call void @free(
; CHECK-DAG: fmul fast double

define i32 @main() {
  %d = call double @slope(double 2.0)
  %wrong = fcmp une double %d, 1024.0
  %status = zext i1 %wrong to i32
  ret i32 %status
}
