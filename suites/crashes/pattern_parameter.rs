// The macro panics on a parameter that is a pattern, even `_` (rust-lang/rust#150328).
//@ revisions: wildcard tuple
//@ autodiff: Enable
//@ xfail: ice "not an ident?"
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;

#[cfg(wildcard)]
#[autodiff_reverse(d_second, Const, Active, Active)]
fn second(_: f64, x: f64) -> f64 {
    x
}

#[cfg(tuple)]
#[autodiff_reverse(d_line, Const, Active, Active)]
fn line((slope, offset): (f64, f64), x: f64) -> f64 {
    slope * x + offset
}

fn main() {}
