//@ autodiff: Enable
//@ edition: 2021
//@ max-rust-version: 1.95
//@ known-bug: unknown
// This ought to compile. Outside a trait's impl, the expansion leaves out `Self::`.
#![feature(autodiff)]

struct Lens(f64);

impl Lens {
    #[std::autodiff::autodiff_reverse(d_image, Const, Active, Active)]
    fn image(&self, distance: f64) -> f64 {
        self.0 * distance
    }
}

fn main() {}
