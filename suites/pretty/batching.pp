#![feature(prelude_import)]
//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:batching.pp
// A width repeats each tangent or shadow, and widens the result.
#![feature(autodiff)]
extern crate std;
#[prelude_import]
use std::prelude::rust_2021::*;
use std::autodiff::{autodiff_forward, autodiff_reverse};

#[rustc_autodiff]
fn span(ends: &[f64; 2]) -> f64 { ends[1] - ends[0] }
#[rustc_autodiff(Forward, 3, Dual, Dual)]
fn three_tangents(ends: &[f64; 2], bends_0: &[f64; 2], bends_1: &[f64; 2],
    bends_2: &[f64; 2]) -> [f64; 4usize] {
    ::core::intrinsics::autodiff(span::<>, three_tangents::<>,
        (ends, bends_0, bends_1, bends_2))
}

#[rustc_autodiff]
fn negate(input: &f64, output: &mut f64) { *output = -input; }
#[rustc_autodiff(Reverse, 2, Duplicated, Duplicated, None)]
fn two_shadows(input: &f64, dinput_0: &mut f64, dinput_1: &mut f64,
    output: &mut f64, doutput_0: &mut f64, doutput_1: &mut f64) {
    ::core::intrinsics::autodiff(negate::<>, two_shadows::<>,
        (input, dinput_0, dinput_1, output, doutput_0, doutput_1))
}

fn main() {}
