// An output's shadow holds the seed, which the reverse pass reads and then sets to zero.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_square_into, Duplicated, Duplicated)]
#[no_mangle]
#[inline(never)]
fn square_into(x: &f64, out: &mut f64) {
    *out = x * x;
}

// CHECK-LABEL: define {{.*}}@diffesquare_into(
// CHECK: load double, ptr %"out'"
// CHECK: store double 0.000000e+00, ptr %"out'"
// CHECK: [[OLD:%.+]] = load double, ptr %"x'"
// CHECK: [[NEW:%.+]] = fadd fast double {{.*}}[[OLD]]
// CHECK: store double [[NEW]], ptr %"x'"
// CHECK-LABEL: {{^}}}

fn main() {
    let (mut dx, mut out, mut seed) = black_box((1.0, 0.0, 2.0));
    d_square_into(black_box(&3.0), &mut dx, &mut out, &mut seed);
    assert_eq!((out, dx, seed), (9.0, 13.0, 0.0));
}
