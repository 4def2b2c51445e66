//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:methods.pp
// `self` takes an activity, and the expansion names both functions through `Self`.
#![feature(autodiff)]
use std::autodiff::{autodiff_forward, autodiff_reverse};

struct Lens(f64);

trait Optics {
    fn image(&self, distance: f64) -> f64;
    fn d_image(&self, distance: f64, seed: f64) -> f64;
    fn power(focus: f64) -> f64;
    fn d_power(focus: f64, step: f64) -> (f64, f64);
}

impl Optics for Lens {
    #[autodiff_reverse(d_image, Const, Active, ActiveOnly)]
    fn image(&self, distance: f64) -> f64 { self.0 * distance }

    #[autodiff_forward(d_power, Dual, Dual)]
    fn power(focus: f64) -> f64 { 1.0 / focus }
}

fn main() {}
