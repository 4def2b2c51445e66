//@ autodiff: Enable
//@ edition: 2021
//@ check-pass
//@ proc-macro: with_slope.rs
// Another procedural macro may write the attribute.
#![feature(autodiff)]

#[with_slope::with_slope]
fn decay(time: f64) -> f64 {
    (-time).exp()
}

fn main() {
    let _: (f64, f64) = slope(0.0, 1.0);
}
