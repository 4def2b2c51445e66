// Elements that `fill(0.0)` has overwritten still pass their gradient on.
// Needs: reverse mode, array.local, update.zero
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_rest(n=3)
//@ xfail: wrong-gradient "d_rest" if enzyme-ad<0.0.16
//@ xfail: enzyme-error "Cannot deduce type of memset" if enzyme-ad>=0.0.16
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_rest, Duplicated, Const, Active)]
#[inline(never)]
fn rest(x: &[f64; 4], n: usize) -> f64 {
    let mut copy = [x[0], x[1], x[2], x[3]];
    copy[..n].fill(0.0);
    copy[0] + copy[1] + copy[2] + copy[3]
}
