; const_scratch.rs, after `harness reduce`. Enzyme erases an instruction that it has already freed.
; It came with enzyme-ad 0.0.14, and 0.0.16 mends it; the LLVM 15 plugin is older than the bug.
;@ min-llvm-version: 22
;@ xfail: signal "in CacheUtility::erase" if enzyme-ad>=0.0.14, enzyme-ad<0.0.16

@enzyme_primal_return = external global ptr
@enzyme_const = external global ptr
@enzyme_dup = external global ptr

declare double @__enzyme_autodiff(...)
declare void @llvm.assume(i1)

define fastcc void @fill(ptr %x) {
  store double 0.0, ptr null
  ret void
}

define double @energy(ptr %x, i64 %x.len, ptr %scratch, i64 %scratch.len) {
  call fastcc void @fill(ptr %x)
  call void @llvm.assume(i1 true)
  ret double 0.0
}

define double @d_energy() {
  %value = call double (...) @__enzyme_autodiff(ptr @energy, ptr @enzyme_primal_return, ptr @enzyme_dup, ptr null, ptr null, ptr @enzyme_const, i64 0, ptr null, ptr null, ptr @enzyme_const, i64 0)
  ret double %value
}
