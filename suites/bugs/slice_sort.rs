// At O1, the gradients do not follow the elements through `sort_by`.
// Needs: reverse mode, swap.sort
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 1
//@ gradcheck: d_least(x=[4.0, 3.0, 2.0, 1.0])
//@ xfail: wrong-gradient "d_least"
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_least, Duplicated, Active)]
#[inline(never)]
fn least(x: &mut [f64; 4]) -> f64 {
    x.sort_by(|t, u| t.partial_cmp(u).unwrap());
    x[0]
}
