//@ autodiff: Enable
//@ edition: 2021
//@ revisions: forward reverse
// Each mode refuses the other's activity for the result.
#![feature(autodiff)]

#[cfg(forward)]
#[std::autodiff::autodiff_forward(d_half, Dual, Active)]
//[forward]~^ ERROR invalid return activity Active in Forward Mode
fn half(length: f64) -> f64 {
    length / 2.0
}

#[cfg(reverse)]
#[std::autodiff::autodiff_reverse(d_half, Active, Dual)]
//[reverse]~^ ERROR invalid return activity Dual in Reverse Mode
fn half(length: f64) -> f64 {
    length / 2.0
}

fn main() {}
