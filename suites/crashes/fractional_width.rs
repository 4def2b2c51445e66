// The macro panics on a width that is no integer, where it owes an error (rust-lang/rust#150329).
//@ autodiff: Enable
//@ xfail: ice "`None` value in rustc_builtin_macros/src/autodiff.rs"
#![feature(autodiff)]

use std::autodiff::autodiff_forward;

#[autodiff_forward(d_half, 2.5, Dual, Dual)]
fn half(x: f64) -> f64 {
    x / 2.0
}

fn main() {}
