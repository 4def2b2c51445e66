#![feature(prelude_import)]
//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:traits.pp
// In a trait's impl, the expansion supplies a method that the trait declares.
#![feature(autodiff)]
extern crate std;
#[prelude_import]
use std::prelude::rust_2021::*;
use std::autodiff::autodiff_forward;

trait Curve {
    fn at(&self, t: f64)
    -> f64;
    fn tangent(&self, t: f64, step: f64)
    -> (f64, f64);
}

struct Parabola;

impl Curve for Parabola {
    #[rustc_autodiff]
    fn at(&self, t: f64) -> f64 { t * t }
    #[rustc_autodiff(Forward, 1, Const, Dual, Dual)]
    fn tangent(&self, t: f64, bt_0: f64) -> (f64, f64) {
        ::core::intrinsics::autodiff(Self::at::<>, Self::tangent::<>,
            (self, t, bt_0))
    }
}

fn main() {}
