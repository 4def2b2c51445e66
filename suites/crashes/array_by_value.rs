// rustc passes an `Active` array by reference, and Enzyme finds no shadow for the pointer.
// With assertions that is an assertion, and without them a fatal error.
//@ autodiff: Enable
//@ compile-flags: --emit=llvm-ir
//@ xfail: assertion "cannot find deal with ptr that isnt arg"
//@ xfail: llvm-fatal "cannot find deal with ptr that isnt arg"
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_area, Active, Active)]
#[inline(never)]
fn area(sides: [f64; 4]) -> f64 {
    sides[0] * sides[1]
}

fn main() {
    black_box(d_area(black_box([1.0; 4]), 1.0));
}
