// `DualOnly` returns the tangent alone.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_reciprocal, Dual, DualOnly)]
#[no_mangle]
#[inline(never)]
fn reciprocal(x: f64) -> f64 {
    1.0 / x
}

// CHECK-LABEL: define {{.*}} double @fwddiffereciprocal(
// CHECK: [[SQUARE:%.+]] = fmul fast double %x, %x
// CHECK: [[TANGENT:%.+]] = fdiv fast double {{.*}}, [[SQUARE]]
// CHECK: ret double [[TANGENT]]
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_reciprocal(black_box(4.0), black_box(2.0)), -0.125);
}
