//@ edition: 2021
//@ max-rust-version: 1.95
//@ pretty-mode:expanded
//@ pretty-compare-only
//@ pp-exact:traits.pp
// In a trait's impl, the expansion supplies a method that the trait declares.
#![feature(autodiff)]
use std::autodiff::autodiff_forward;

trait Curve {
    fn at(&self, t: f64) -> f64;
    fn tangent(&self, t: f64, step: f64) -> (f64, f64);
}

struct Parabola;

impl Curve for Parabola {
    #[autodiff_forward(tangent, Const, Dual, Dual)]
    fn at(&self, t: f64) -> f64 { t * t }
}

fn main() {}
