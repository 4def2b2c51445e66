; Enzyme refuses an atomic exchange on active memory, though only the word beside it is a float.
; The first error ends a run, so each revision keeps one of the two callers.
;@ revisions: forward reverse
;@ passes: internalize,globaldce,enzyme
;@[forward] enzyme-flags: -internalize-public-api-list=forward
;@[reverse] enzyme-flags: -internalize-public-api-list=reverse
;@ xfail: enzyme-error "Active atomic inst not yet handled"

declare double @__enzyme_fwddiff(...)
declare void @__enzyme_autodiff(...)

define double @take(ptr %slot) {
  %lock = getelementptr double, ptr %slot, i64 1
  %was = atomicrmw xchg ptr %lock, i64 0 acq_rel
  %value = load double, ptr %slot
  ret double %value
}

; forward: define {{.*}}@fwddiffetake(
define double @forward(ptr %slot, ptr %d_slot) {
  %tangent = call double (...) @__enzyme_fwddiff(ptr @take, ptr %slot, ptr %d_slot)
  ret double %tangent
}

; reverse: define {{.*}}@diffetake(
define void @reverse(ptr %slot, ptr %d_slot) {
  call void (...) @__enzyme_autodiff(ptr @take, ptr %slot, ptr %d_slot)
  ret void
}
