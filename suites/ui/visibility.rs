//@ autodiff: Enable
//@ edition: 2021
//@ revisions: public private
//@[public] check-pass
// A derivative is as visible as its function.
#![feature(autodiff)]

mod optics {
    use std::autodiff::autodiff_forward;

    #[autodiff_forward(d_power, Dual, Dual)]
    pub fn power(focus: f64) -> f64 {
        1.0 / focus
    }

    #[autodiff_forward(d_loss, Dual, Dual)]
    fn loss(depth: f64) -> f64 {
        0.1 * depth
    }
}

fn main() {
    #[cfg(public)]
    optics::d_power(2.0, 1.0);
    #[cfg(private)]
    optics::d_loss(2.0, 1.0); //[private]~ ERROR function `d_loss` is private
}
