// The slope of `asinh` at 0 is 1. The standard library's formula divides by its argument.
// Needs: forward mode, libm.asinh
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ skip-filecheck
//@ xfail: run-failure "the slope is NaN"
#![feature(autodiff)]

#[std::autodiff::autodiff_forward(d_stretch, Dual, Dual)]
#[inline(never)]
fn stretch(a: f64) -> f64 {
    a.asinh()
}

fn main() {
    let (_, slope) = d_stretch(std::hint::black_box(0.0), 1.0);
    assert!(slope == 1.0, "the slope is {slope}");
}
