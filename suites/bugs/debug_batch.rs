// In debug, a batch through `map` and `sum` is wrong. The closure borrows a `Const` argument.
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 0
//@ gradcheck
//@ xfail: wrong-gradient "d_load" if enzyme-ad>=0.0.14
#![feature(autodiff)]

#[std::autodiff::autodiff_forward(d_load, 2, Dual, Const, Dual)]
#[inline(never)]
fn load(x: &[f64; 2], gain: f64) -> f64 {
    x.iter().map(|t| gain * t.powi(3)).sum()
}
