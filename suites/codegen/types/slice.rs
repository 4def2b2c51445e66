// The reverse pass walks a slice of any length, and adds into its shadow.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_sum_of_squares, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn sum_of_squares(x: &[f32]) -> f32 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        sum += x[i] * x[i];
    }
    sum
}

// CHECK-LABEL: define {{.*}}@diffesum_of_squares(
// CHECK: getelementptr {{.*}}ptr %"x.0'", i64 %
// CHECK: fadd fast {{.*}}float
// CHECK: store {{.*}}float
// CHECK-LABEL: {{^}}}

fn main() {
    let mut dx = [1.0; 3];
    let value = d_sum_of_squares(black_box(&[1.0, 2.0, 3.0]), &mut dx, 1.0);
    assert_eq!((value, dx), (14.0, [3.0, 5.0, 7.0]));
}
