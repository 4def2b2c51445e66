// The Rosenbrock function in any dimension, in both modes.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::{autodiff_forward, autodiff_reverse};
use std::hint::black_box;

#[autodiff_forward(tangent, Dual, Dual)]
#[autodiff_reverse(gradient, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn rosenbrock(x: &[f64]) -> f64 {
    let mut sum = 0.0;
    for i in 1..x.len() {
        let (valley, offset) = (x[i] - x[i - 1] * x[i - 1], 1.0 - x[i - 1]);
        sum += 100.0 * valley * valley + offset * offset;
    }
    sum
}

// CHECK-LABEL: define {{.*}}{ double, double } @fwddifferosenbrock(
// CHECK: getelementptr {{.*}}ptr %"x.0'"
// CHECK: fmul fast {{.*}}double
// CHECK-LABEL: {{^}}}
// CHECK-LABEL: define {{.*}}@differosenbrock(
// CHECK-NOT: @malloc
// CHECK: fmul fast {{.*}}double{{.*}}, {{[124]}}.000000e+02
// CHECK: getelementptr {{.*}}ptr %"x.0'"
// CHECK-LABEL: {{^}}}

fn main() {
    let x = black_box(&[2.0, 3.0, 1.0][..]);
    let mut dx = [0.0; 3];
    assert_eq!(gradient(x, &mut dx, 1.0), 6505.0);
    assert_eq!(dx, [802.0, 9404.0, -1600.0]);
    assert_eq!(tangent(x, black_box(&[1.0, 0.0, 1.0])), (6505.0, -798.0));
}
