#![feature(prelude_import)]
//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:forward.pp
// Each `Dual` argument gains a tangent, and a `Dual` result becomes a pair.
#![feature(autodiff)]
extern crate std;
#[prelude_import]
use std::prelude::rust_2021::*;
use std::autodiff::autodiff_forward;

#[rustc_autodiff]
fn drag(speed: f64, area: f64) -> f64 { area * speed * speed }
#[rustc_autodiff(Forward, 1, Dual, Const, Dual)]
fn d_drag(speed: f64, bspeed_0: f64, area: f64) -> (f64, f64) {
    ::core::intrinsics::autodiff(drag::<>, d_drag::<>,
        (speed, bspeed_0, area))
}

#[rustc_autodiff]
fn first(samples: &[f32]) -> f32 { samples[0] }
#[rustc_autodiff(Forward, 1, Dual, DualOnly)]
fn d_first(samples: &[f32], bsamples_0: &[f32]) -> f32 {
    ::core::intrinsics::autodiff(first::<>, d_first::<>,
        (samples, bsamples_0))
}

fn main() {}
