// The derivative of an f32 function stays in f32, in both modes.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::{autodiff_forward, autodiff_reverse};
use std::hint::black_box;

#[autodiff_forward(forward_ratio, Dual, Dual, Dual)]
#[autodiff_reverse(reverse_ratio, Active, Active, Active)]
#[no_mangle]
#[inline(never)]
fn ratio(x: f32, y: f32) -> f32 {
    x / y
}

// CHECK-LABEL: define {{.*}}{ float, float } @fwddifferatio(
// CHECK-NOT: double
// CHECK: fsub fast float
// CHECK: fdiv fast float
// CHECK-NOT: double
// CHECK-LABEL: {{^}}}
// CHECK-LABEL: define {{.*}}{ float, float, float } @differatio(
// CHECK-NOT: double
// CHECK: fdiv fast float {{.*}}, %y
// CHECK: fneg fast float
// CHECK-NOT: double
// CHECK-LABEL: {{^}}}

fn main() {
    let (x, y, one) = black_box((3.0, 2.0, 1.0));
    assert_eq!(forward_ratio(x, one, y, one), (1.5, -0.25));
    assert_eq!(reverse_ratio(x, y, one), (1.5, 0.5, -0.75));
}
