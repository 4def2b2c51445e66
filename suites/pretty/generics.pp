#![feature(prelude_import)]
//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:generics.pp
// The derivative has its function's parameters and bounds, and passes the parameters on.
#![feature(autodiff)]
extern crate std;
#[prelude_import]
use std::prelude::rust_2021::*;
use std::autodiff::autodiff_reverse;
use std::ops::Add;

#[rustc_autodiff]
fn double<T>(value: &T) -> T where T: Add<Output = T> + Copy {
    *value + *value
}
#[rustc_autodiff(Reverse, 1, Duplicated, Active)]
fn d_double<T>(value: &T, dvalue_0: &mut T, dret: T) -> T where
    T: Add<Output = T> + Copy {
    ::core::intrinsics::autodiff(double::<T>, d_double::<T>,
        (value, dvalue_0, dret))
}

fn main() {}
