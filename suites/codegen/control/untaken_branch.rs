// A branch that is not taken should add nothing. At O3 LLVM computes both sides and selects one, so
// at zero the logarithm's adjoint is 0 / 0, and the gradient is NaN.
//@ autodiff: Enable
//@ opt-level: 0 3
//@[O3] xfail: run-failure "the untaken branch adds nothing"
//@[O3] xfail: wrong-gradient "d_guarded, d(return)/d(x)"
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_guarded, Active, Active)]
#[no_mangle]
#[inline(never)]
fn guarded(x: f64) -> f64 {
    if x > 1.0 { x.ln() } else { x }
}

// CHECK-LABEL: define {{.*}}@diffeguarded(
// CHECK: fcmp ogt double %x, 1.000000e+00
// CHECK: fdiv fast double

fn main() {
    assert!(d_guarded(black_box(0.0), 1.0) == (0.0, 1.0), "the untaken branch adds nothing");
}
