//@ autodiff: Enable
//@ edition: 2021
// The shadow of a shared reference receives the gradient, so it is `&mut`.
#![feature(autodiff)]
use std::autodiff::autodiff_reverse;

#[autodiff_reverse(d_norm, Duplicated, Active)]
fn norm(point: &[f64; 2]) -> f64 {
    point[0] * point[0] + point[1] * point[1]
}

fn main() {
    let gradient = [0.0; 2];
    d_norm(&[3.0, 4.0], &gradient, 1.0); //~ ERROR mismatched types
}
