//@ autodiff: Enable
//@ edition: 2021
// The flag does not stand in for `#![feature(autodiff)]`.

#[std::autodiff::autodiff_reverse(d_triple, Active, Active)]
//~^ ERROR use of unstable library feature `autodiff`
fn triple(level: f64) -> f64 {
    3.0 * level
}

fn main() {}
