//@ autodiff: Enable
//@ edition: 2021
#![feature(autodiff)]
use std::autodiff::autodiff_reverse;

#[autodiff_reverse(d_energy, Const, Active, Active)]
pub fn energy(stiffness: f64, stretch: f64) -> f64 {
    0.5 * stiffness * stretch * stretch
}
