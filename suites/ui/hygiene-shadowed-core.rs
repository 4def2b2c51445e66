//@ autodiff: Enable
//@ edition: 2021
//@ check-pass
// The expansion finds `core` and its intrinsic even where the user has taken those names.
#![feature(autodiff)]

mod core {}
mod intrinsics {}
fn autodiff() {}

#[std::autodiff::autodiff_forward(d_offset, Dual, Dual)]
fn offset(reading: f64) -> f64 {
    reading - 273.15
}

fn main() {
    let _: (f64, f64) = d_offset(300.0, 1.0);
}
