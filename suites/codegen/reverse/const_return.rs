// With a `Const` return, only the output's shadow should drive the gradient. rustc does not tell
// Enzyme that the return is constant, so its gradient is added too, and the value is lost.
//@ autodiff: Enable
//@ xfail: wrong-gradient "the primal value of return"
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_both, Duplicated, Duplicated, Const)]
#[no_mangle]
#[inline(never)]
fn both(x: &f64, out: &mut f64) -> f64 {
    *out = x * x;
    x.sin()
}

// CHECK-LABEL: define {{.*}}@diffeboth(
// CHECK: load double, ptr %"out'"
// CHECK: store double %{{.+}}, ptr %"x'"
// CHECK-LABEL: {{^}}}

fn main() {
    let (mut dx, mut out, mut seed) = black_box((0.0, 0.0, 1.0));
    d_both(black_box(&3.0), &mut dx, &mut out, &mut seed);
    assert!((out, dx) == (9.0, 6.0), "a Const return adds nothing");
}
