; The result leaves through a pointer, in both modes.
;@ gradcheck

declare void @__enzyme_autodiff(...)
declare void @__enzyme_fwddiff(...)

define void @square(ptr %in, ptr %out) {
  %x = load double, ptr %in
  %y = fmul double %x, %x
  store double %y, ptr %out
  ret void
}

define void @both(ptr %in, ptr %d_in, ptr %out, ptr %d_out) {
  call void (...) @__enzyme_autodiff(ptr @square, ptr %in, ptr %d_in, ptr %out, ptr %d_out)
  call void (...) @__enzyme_fwddiff(ptr @square, ptr %in, ptr %d_in, ptr %out, ptr %d_out)
  ret void
}
