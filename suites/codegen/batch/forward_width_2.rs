// Width 2 takes two tangents, and returns the value followed by a tangent for each.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_cube, 2, Dual, Dual)]
#[no_mangle]
#[inline(never)]
fn cube(x: &f64) -> f64 {
    x * x * x
}

// CHECK-LABEL: define {{.*}}{ double, [2 x double] } @fwddiffe2cube(
// CHECK-DAG: extractvalue [2 x ptr] %"x'", 0
// CHECK-DAG: extractvalue [2 x ptr] %"x'", 1
// CHECK: fmul fast
// CHECK: ret { double, [2 x double] }
// CHECK-LABEL: {{^}}}

fn main() {
    let (x, first, second) = black_box((&2.0, &1.0, &-0.5));
    assert_eq!(d_cube(x, first, second), [8.0, 12.0, -6.0]);
}
