//@ lto: fat
//@ edition: 2021
//@ build-fail
// The macro expands without -Zautodiff=Enable, but a derivative cannot be built.
#![feature(autodiff)]
use std::autodiff::autodiff_forward;

#[autodiff_forward(d_cube, Dual, Dual)]
fn cube(side: f64) -> f64 {
    side * side * side
}

fn main() {
    println!("{:?}", d_cube(2.0, 1.0));
}

//~? ERROR requires -Z autodiff=Enable
