//@ autodiff: Enable
//@ edition: 2021
// An `Active` result adds a seed to the derivative's arguments.
#![feature(autodiff)]
use std::autodiff::autodiff_reverse;

#[autodiff_reverse(d_energy, Active, Active)]
fn energy(speed: f64) -> f64 {
    0.5 * speed * speed
}

fn main() {
    d_energy(3.0); //~ ERROR takes 2 arguments but 1 argument was supplied
}
