#![feature(prelude_import)]
//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:reverse.pp
// `Active` arguments come back in the result, and `Duplicated` ones gain a mutable shadow.
#![feature(autodiff)]
extern crate std;
#[prelude_import]
use std::prelude::rust_2021::*;
use std::autodiff::autodiff_reverse;

#[rustc_autodiff]
fn torque(force: f64, arm: f64) -> f64 { force * arm }
#[rustc_autodiff(Reverse, 1, Active, Active, Active)]
fn d_torque(force: f64, arm: f64, dret: f64) -> (f64, f64, f64) {
    ::core::intrinsics::autodiff(torque::<>, d_torque::<>, (force, arm, dret))
}

#[rustc_autodiff]
fn scale(input: &f64, gain: f64, output: &mut f64) { *output = gain * input; }
#[rustc_autodiff(Reverse, 1, Duplicated, Const, Duplicated, None)]
fn d_scale(input: &f64, dinput_0: &mut f64, gain: f64, output: &mut f64,
    doutput_0: &mut f64) {
    ::core::intrinsics::autodiff(scale::<>, d_scale::<>,
        (input, dinput_0, gain, output, doutput_0))
}

fn main() {}
