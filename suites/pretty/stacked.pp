#![feature(prelude_import)]
//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:stacked.pp
// Two attributes give two derivatives, each as visible as the one function.
#![feature(autodiff)]
extern crate std;
#[prelude_import]
use std::prelude::rust_2021::*;
use std::autodiff::{autodiff_forward, autodiff_reverse};

#[rustc_autodiff]
pub(crate) fn wave(phase: f64) -> f64 { phase.sin() }
#[rustc_autodiff(Reverse, 1, Active, Active)]
pub(crate) fn pull(phase: f64, dret: f64) -> (f64, f64) {
    ::core::intrinsics::autodiff(wave::<>, pull::<>, (phase, dret))
}
#[rustc_autodiff(Forward, 1, Dual, Dual)]
pub(crate) fn push(phase: f64, bphase_0: f64) -> (f64, f64) {
    ::core::intrinsics::autodiff(wave::<>, push::<>, (phase, bphase_0))
}

fn main() {}
