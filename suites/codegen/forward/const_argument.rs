// A `Const` argument has no tangent, so the product rule leaves one term.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_scale, Const, Dual, DualOnly)]
#[no_mangle]
#[inline(never)]
fn scale(factor: f64, x: f64) -> f64 {
    factor * x
}

// CHECK-LABEL: define {{.*}}@fwddiffescale(
// CHECK-NOT: %"factor'"
// CHECK: [[TANGENT:%.+]] = fmul fast double {{%"x'", %factor|%factor, %"x'"}}
// CHECK-NEXT: ret double [[TANGENT]]
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_scale(black_box(3.0), black_box(5.0), black_box(0.5)), 1.5);
}
