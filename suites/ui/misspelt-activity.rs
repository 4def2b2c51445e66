//@ autodiff: Enable
//@ edition: 2021
// Activities are case-sensitive names.
#![feature(autodiff)]
use std::autodiff::autodiff_reverse;

#[autodiff_reverse(d_twice, active, Active)] //~ ERROR did not recognize Activity: `active`
fn twice(level: f64) -> f64 {
    2.0 * level
}

fn main() {}
