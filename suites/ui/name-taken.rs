//@ autodiff: Enable
//@ edition: 2021
// The derivative is an ordinary item, so its name can clash.
#![feature(autodiff)]
use std::autodiff::autodiff_forward;

fn slope() {}

#[autodiff_forward(slope, Dual, Dual)] //~ ERROR the name `slope` is defined multiple times
fn line(position: f64) -> f64 {
    3.0 * position + 1.0
}

fn main() {}
