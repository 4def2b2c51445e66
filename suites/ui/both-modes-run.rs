//@ autodiff: Enable
//@ edition: 2021
//@ run-pass
//@ check-run-results
// Forward and reverse mode agree on a gradient that is exact in binary.
#![feature(autodiff)]
use std::autodiff::{autodiff_forward, autodiff_reverse};
use std::hint::black_box;

#[autodiff_forward(along, Dual, Dual, Dual)]
#[autodiff_reverse(gradient, Active, Active, Active)]
fn saddle(x: f64, y: f64) -> f64 {
    x * x * y - y * y
}

fn main() {
    let (x, y) = black_box((3.0, 2.0));
    let (value, by_x, by_y) = gradient(x, y, 1.0);
    assert_eq!((value, by_x, by_y), (14.0, 12.0, 5.0));
    assert_eq!(along(x, 1.0, y, 0.0), (value, by_x));
    assert_eq!(along(x, 0.0, y, 1.0), (value, by_y));
    println!("saddle(3, 2) = {value}, with gradient ({by_x}, {by_y})");
}
