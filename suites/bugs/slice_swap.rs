// After `swap`, one element loses the gradient that its shadow came with.
// Needs: reverse mode, swap.elements
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_second(x=[1.0, 2.0])
//@ xfail: wrong-gradient "d_second"
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_second, Duplicated, Active)]
#[inline(never)]
fn second(x: &mut [f64]) -> f64 {
    x.swap(1, 0);
    x[0]
}
