//@ autodiff: Enable
//@ edition: 2021
//@ check-pass
// The type of the derivative, for each activity.
#![feature(autodiff)]
use std::autodiff::{autodiff_forward, autodiff_reverse};

#[autodiff_forward(tangent, Dual, Const, Dual)]
#[autodiff_forward(tangent_only, Dual, Const, DualOnly)]
#[autodiff_forward(two_tangents, 2, Dual, Const, DualOnly)]
#[autodiff_reverse(adjoint, Duplicated, Active, Active)]
fn weighted(values: &[f64], weight: f64) -> f64 {
    weight * values[0]
}

fn main() {
    let _: fn(&[f64], &[f64], f64) -> (f64, f64) = tangent;
    let _: fn(&[f64], &[f64], f64) -> f64 = tangent_only;
    let _: fn(&[f64], &[f64], &[f64], f64) -> [f64; 2] = two_tangents;
    let _: fn(&[f64], &mut [f64], f64, f64) -> (f64, f64) = adjoint;
}
