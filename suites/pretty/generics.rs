//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:generics.pp
// The derivative has its function's parameters and bounds, and passes the parameters on.
#![feature(autodiff)]
use std::autodiff::autodiff_reverse;
use std::ops::Add;

#[autodiff_reverse(d_double, Duplicated, Active)]
fn double<T>(value: &T) -> T where T: Add<Output = T> + Copy { *value + *value }

fn main() {}
