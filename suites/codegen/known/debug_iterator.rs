// Forward mode through `map` and `sum` is right in release, and silently wrong in debug
// (rust-lang/rust#152724). The closure borrows a `Const` argument.
// Needs: forward mode, debug, signature.const_slice
//@ autodiff: Enable
//@ opt-level: 0 3
//@ gradcheck
//@[O0] xfail: wrong-gradient "d(out)/d(x[0])"
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_weigh, Dual, Const, Dual)]
#[no_mangle]
#[inline(never)]
fn weigh(x: &[f64; 3], weights: &[f64; 2], out: &mut f64) {
    *out = x.iter().map(|v| weights[0] * v * v).sum();
}

// CHECK: define {{.*}}@fwddiffeweigh(

fn main() {
    let (x, weights) = black_box(([1.0, 2.0, 3.0], [0.5, 1.0]));
    let (mut out, mut d_out) = (0.0, 0.0);
    d_weigh(&x, &[0.0, 1.0, 0.0], &weights, &mut out, &mut d_out);
    assert_eq!((out, d_out), (7.0, 2.0));
}
