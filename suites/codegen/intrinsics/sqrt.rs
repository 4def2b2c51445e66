// The slope of `sqrt` is infinite at zero, where Enzyme gives zero instead.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_root, Dual, Dual)]
#[no_mangle]
#[inline(never)]
fn root(x: f64) -> f64 {
    x.sqrt()
}

// CHECK-LABEL: define {{.*}}@fwddifferoot(
// CHECK: [[AT_ZERO:%.+]] = fcmp fast {{[ou]}}eq double %x, 0.000000e+00
// CHECK: [[SLOPE:%.+]] = fdiv fast double %"x'",
// CHECK: select fast i1 [[AT_ZERO]], double 0.000000e+00, double [[SLOPE]]
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_root(black_box(16.0), black_box(2.0)), (4.0, 0.25));
    assert_eq!(d_root(black_box(0.0), black_box(2.0)), (0.0, 0.0));
}
