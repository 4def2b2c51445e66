//@ autodiff: Enable
//@ edition: 2021
// Each forward-mode activity is refused on a reverse-mode argument.
#![feature(autodiff)]
use std::autodiff::autodiff_reverse;

#[autodiff_reverse(d_speed, Dual, Active)] //~ ERROR Dual can not be used in Reverse Mode
fn speed(time: f64) -> f64 {
    9.81 * time
}

#[autodiff_reverse(d_height, DualOnly, Active)] //~ ERROR DualOnly can not be used in Reverse Mode
fn height(time: f64) -> f64 {
    4.9 * time * time
}

fn main() {}
