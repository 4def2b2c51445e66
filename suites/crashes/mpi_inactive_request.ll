; Reverse mode asserts that the request of a non-blocking send has a shadow. Enzyme.jl met it with
; a request that activity analysis had found constant.
;@ needs-enzyme-assertions
;@ xfail: assertion "isConstantValue(call.getOperand(6))` in handleMPI"

declare i32 @MPI_Isend(ptr, i32, i32, i32, i32, i32, ptr)
declare void @__enzyme_autodiff(...)

define void @post(ptr %buffer, ptr %request) {
  ; MPICH's handles for MPI_DOUBLE and MPI_COMM_WORLD.
  %status = call i32 @MPI_Isend(ptr %buffer, i32 1, i32 1275070475, i32 1, i32 0, i32 1140850688, ptr %request)
  ret void
}

define void @d_post(ptr %buffer, ptr %d_buffer, ptr %request) {
  call void (...) @__enzyme_autodiff(ptr @post, metadata !"enzyme_dup", ptr %buffer, ptr %d_buffer, metadata !"enzyme_const", ptr %request)
  ret void
}
