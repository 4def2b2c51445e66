//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:batching.pp
// A width repeats each tangent or shadow, and widens the result.
#![feature(autodiff)]
use std::autodiff::{autodiff_forward, autodiff_reverse};

#[autodiff_forward(three_tangents, 3, Dual, Dual)]
fn span(ends: &[f64; 2]) -> f64 { ends[1] - ends[0] }

#[autodiff_reverse(two_shadows, 2, Duplicated, Duplicated)]
fn negate(input: &f64, output: &mut f64) { *output = -input; }

fn main() {}
