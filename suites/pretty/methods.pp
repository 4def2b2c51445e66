#![feature(prelude_import)]
//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:methods.pp
// `self` takes an activity, and the expansion names both functions through `Self`.
#![feature(autodiff)]
extern crate std;
#[prelude_import]
use std::prelude::rust_2021::*;
use std::autodiff::{autodiff_forward, autodiff_reverse};

struct Lens(f64);

trait Optics {
    fn image(&self, distance: f64)
    -> f64;
    fn d_image(&self, distance: f64, seed: f64)
    -> f64;
    fn power(focus: f64)
    -> f64;
    fn d_power(focus: f64, step: f64)
    -> (f64, f64);
}

impl Optics for Lens {
    #[rustc_autodiff]
    fn image(&self, distance: f64) -> f64 { self.0 * distance }
    #[rustc_autodiff(Reverse, 1, Const, Active, ActiveOnly)]
    fn d_image(&self, distance: f64, dret: f64) -> f64 {
        ::core::intrinsics::autodiff(Self::image::<>, Self::d_image::<>,
            (self, distance, dret))
    }

    #[rustc_autodiff]
    fn power(focus: f64) -> f64 { 1.0 / focus }
    #[rustc_autodiff(Forward, 1, Dual, Dual)]
    fn d_power(focus: f64, bfocus_0: f64) -> (f64, f64) {
        ::core::intrinsics::autodiff(Self::power::<>, Self::d_power::<>,
            (focus, bfocus_0))
    }
}

fn main() {}
