//@ autodiff: Enable
//@ lto: off thin
//@ edition: 2021
//@ build-fail
// Enzyme runs during fat LTO. Without it the build must stop, and not give zeros.
#![feature(autodiff)]
use std::autodiff::autodiff_reverse;

#[autodiff_reverse(d_cube, Active, Active)]
fn cube(side: f64) -> f64 {
    side * side * side
}

fn main() {
    println!("{:?}", d_cube(2.0, 1.0));
}

//~? ERROR requires setting `lto="fat"`
