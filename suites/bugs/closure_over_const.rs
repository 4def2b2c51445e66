// A closure that borrows a `Const` slice and an active value takes the slice for its own tangent.
// Needs: forward mode, closure.generic, signature.const_slice
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_offset(w=[5.0])
//@ xfail: wrong-gradient "d_offset"
#![feature(autodiff)]

#[inline(never)]
fn twice(step: impl Fn(f64) -> f64, t: f64) -> f64 {
    step(step(t))
}

#[std::autodiff::autodiff_forward(d_offset, Dual, Const, Dual)]
#[inline(never)]
fn offset(a: f64, w: &[f64]) -> f64 {
    twice(|_| w[0] + a, a)
}
