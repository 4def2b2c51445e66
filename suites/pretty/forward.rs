//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:forward.pp
// Each `Dual` argument gains a tangent, and a `Dual` result becomes a pair.
#![feature(autodiff)]
use std::autodiff::autodiff_forward;

#[autodiff_forward(d_drag, Dual, Const, Dual)]
fn drag(speed: f64, area: f64) -> f64 { area * speed * speed }

#[autodiff_forward(d_first, Dual, DualOnly)]
fn first(samples: &[f32]) -> f32 { samples[0] }

fn main() {}
