// A range loop over a slice is right in release and refused in debug (rust-lang/rust#152724):
// nothing tells Enzyme the types in the `Option<usize>` that `Range::next` builds.
//@ autodiff: Enable
//@ opt-level: 0 3
//@ gradcheck
//@[O0] xfail: enzyme-error "Cannot deduce type of insertvalue"
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_sum_of_squares, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn sum_of_squares(x: &[f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        sum += x[i] * x[i];
    }
    sum
}

// CHECK: define {{.*}}@diffesum_of_squares(

fn main() {
    let mut dx = [0.0; 2];
    d_sum_of_squares(black_box(&[3.0, 1.0]), black_box(&mut dx), 1.0);
    assert_eq!(dx, [6.0, 2.0]);
}
