//@ autodiff: Enable
//@ edition: 2021
// Each reverse-mode activity is refused on a forward-mode argument.
#![feature(autodiff)]
use std::autodiff::autodiff_forward;

#[autodiff_forward(d_area, Active, Dual)] //~ ERROR Active can not be used in Forward Mode
fn area(side: f64) -> f64 {
    side * side
}

#[autodiff_forward(d_volume, Duplicated, Dual)] //~ ERROR Duplicated can not be used in Forward Mode
fn volume(side: &f64) -> f64 {
    side * side * side
}

fn main() {}
