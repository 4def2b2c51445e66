// In debug, an array's own iterator loses part of the gradient.
// Needs: reverse mode, debug, iter.array
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 0
//@ gradcheck: d_total(x=[1.0], c=3.0)
//@ xfail: wrong-gradient "d_total" if enzyme-ad>=0.0.14
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_total, Duplicated, Const, Active)]
#[inline(never)]
fn total(x: &[f64], c: f64) -> f64 {
    [x[0], c, x[0]].into_iter().map(|t| t).sum()
}
