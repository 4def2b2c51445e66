// A library builds without a word, and holds no derivative (EnzymeAD/rust#173): Enzyme runs in fat
// LTO, which rustc passes over for an rlib.
//@ autodiff: Enable
//@ compile-flags: --crate-type=rlib
//@ skip-filecheck
//@ xfail: not-differentiated "__enzyme_autodiff"
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;

#[autodiff_reverse(d_square, Active, Active)]
fn square(x: f64) -> f64 {
    x * x
}

#[no_mangle]
pub fn slope(x: f64) -> f64 {
    d_square(x, 1.0).1
}
