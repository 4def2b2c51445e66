// The elements change places, and their gradients do not.
// Needs: reverse mode, swap.reverse
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_last(x=[1.0, 2.0, 3.0, 4.0])
//@ xfail: wrong-gradient "d_last"
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_last, Duplicated, Active)]
#[inline(never)]
fn last(x: &mut [f64]) -> f64 {
    x.reverse();
    x[0]
}
