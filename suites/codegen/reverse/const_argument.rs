// `Const` arguments, a float and an integer, get no gradient.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_scale, Const, Const, Active, Active)]
#[no_mangle]
#[inline(never)]
fn scale(factor: f64, count: i32, x: f64) -> f64 {
    factor * count as f64 * x
}

// CHECK-LABEL: define {{.*}}{ double, double } @diffescale(
// CHECK: [[COUNT:%.+]] = sitofp i32 %count to double
// CHECK: fmul double {{.*}}[[COUNT]]
// CHECK: ret { double, double }
// CHECK-LABEL: {{^}}}

fn main() {
    let (factor, count, x) = black_box((1.5, 4, 2.0));
    assert_eq!(d_scale(factor, count, x, 1.0), (12.0, 6.0));
}
