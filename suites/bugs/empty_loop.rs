// An empty loop over an inclusive range is refused in debug: nothing tells Enzyme that the
// counter is an integer.
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 0
//@ skip-filecheck
//@ execute
//@ gradcheck
//@ xfail: enzyme-error "cannot handle unknown binary operator"
#![feature(autodiff)]

use std::hint::black_box as bb;

#[std::autodiff::autodiff_forward(d_f, Dual, Const, Dual)]
#[inline(never)]
fn f(a: f64, n: usize) -> f64 {
    for _ in 0..=n {}
    a
}

fn main() {
    let got = d_f(bb(3.0), 1.0, bb(2));
    assert!(got == (3.0, 1.0), "got {got:?}");
}
