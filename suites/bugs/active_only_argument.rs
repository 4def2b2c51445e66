// The signature that rustc gives the derivative has no room for an `ActiveOnly` argument's gradient.
//@ autodiff: Enable
//@ skip-filecheck
//@ xfail: enzyme-error "Cannot cast return type of gradient"
#![feature(autodiff)]

use std::hint::black_box;

#[std::autodiff::autodiff_reverse(d_area, ActiveOnly, Active, Active)]
#[inline(never)]
fn area(width: f64, height: f64) -> f64 {
    width * height
}

fn main() {
    black_box(d_area(black_box(2.0), black_box(3.0), 1.0));
}
