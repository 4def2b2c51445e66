// In debug, forward mode through `zip` dies.
// Needs: forward mode, debug, iter.zip
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 0
//@ gradcheck: d_total(x=[1.0, 2.0])
//@ xfail: run-failure "SIGSEGV" if enzyme-ad>=0.0.14
#![feature(autodiff)]

#[std::autodiff::autodiff_forward(d_total, Dual, Dual)]
#[inline(never)]
fn total(x: &[f64]) -> f64 {
    x.iter().zip(x.iter()).map(|(_, &t)| t).sum()
}
