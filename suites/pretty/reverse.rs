//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:reverse.pp
// `Active` arguments come back in the result, and `Duplicated` ones gain a mutable shadow.
#![feature(autodiff)]
use std::autodiff::autodiff_reverse;

#[autodiff_reverse(d_torque, Active, Active, Active)]
fn torque(force: f64, arm: f64) -> f64 { force * arm }

#[autodiff_reverse(d_scale, Duplicated, Const, Duplicated)]
fn scale(input: &f64, gain: f64, output: &mut f64) { *output = gain * input; }

fn main() {}
