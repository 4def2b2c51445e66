// A slice's tangent is a second slice, read at the same index.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_sum_of_squares, Dual, Dual)]
#[no_mangle]
#[inline(never)]
fn sum_of_squares(x: &[f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        sum += x[i] * x[i];
    }
    sum
}

// CHECK-LABEL: define {{.*}}{ double, double } @fwddiffesum_of_squares(
// CHECK-SAME: %"x.0'"
// CHECK-DAG: getelementptr {{.*}}ptr %"x.0'", i64 %
// CHECK-DAG: getelementptr {{.*}}ptr %x.0, i64 %
// CHECK: fmul {{.*}}double
// CHECK-LABEL: {{^}}}

fn main() {
    let (x, dx) = black_box((&[1.0, 2.0, 3.0][..], &[1.0, 0.5, -2.0][..]));
    assert_eq!(d_sum_of_squares(x, dx), (14.0, -8.0));
}
