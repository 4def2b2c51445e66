// A copy onto a range that overlaps its source loses the gradient.
// Needs: reverse mode, update.shift_down
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck
//@ xfail: wrong-gradient "d_shifted"
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_shifted, Duplicated, Active)]
#[inline(never)]
fn shifted(x: &mut [f64; 4]) -> f64 {
    x.copy_within(1..4, 0);
    x[0]
}
