//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:stacked.pp
// Two attributes give two derivatives, each as visible as the one function.
#![feature(autodiff)]
use std::autodiff::{autodiff_forward, autodiff_reverse};

#[autodiff_forward(push, Dual, Dual)]
#[autodiff_reverse(pull, Active, Active)]
pub(crate) fn wave(phase: f64) -> f64 { phase.sin() }

fn main() {}
