//@ edition: 2021
//@ pp-exact
// Before expansion the attribute is printed as it was written, and still compiles.
#![feature(autodiff)]
use std::autodiff::autodiff_forward;

#[autodiff_forward(d_ramp, 2, Dual, Const, DualOnly)]
fn ramp(time: &f64, rate: f64) -> f64 { rate * time }

fn main() {}
