// `max` passes over a NaN, yet reverse mode gives the NaN a gradient of 1 too.
//@ autodiff: Enable
//@ skip-filecheck
//@ xfail: run-failure "the NaN has a gradient"
#![feature(autodiff)]

use std::hint::black_box;

#[std::autodiff::autodiff_reverse(d_larger, Active, Active, Active)]
#[inline(never)]
fn larger(x: f64, y: f64) -> f64 {
    x.max(y)
}

fn main() {
    let (_, _, by_y) = d_larger(black_box(2.0), black_box(f64::NAN), 1.0);
    assert!(by_y == 0.0, "the NaN has a gradient");
}
