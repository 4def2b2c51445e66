// A `Duplicated` argument's gradient is added to what its shadow holds.
//@ autodiff: Enable
//@ opt-level: 0 3
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_square, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn square(x: &f64) -> f64 {
    *x * *x
}

// CHECK-LABEL: define {{.*}}@diffesquare(
// CHECK: [[OLD:%.+]] = load double, ptr %"x'"
// CHECK: [[NEW:%.+]] = fadd fast double {{.*}}[[OLD]]
// CHECK: store double [[NEW]], ptr %"x'"
// CHECK-LABEL: {{^}}}

fn main() {
    let mut dx = black_box(10.0);
    assert_eq!(d_square(black_box(&3.0), &mut dx, 1.0), 9.0);
    assert_eq!(dx, 16.0);
}
