// rustc panics when it lays out a `&dyn Fn` argument of a differentiated function.
//@ autodiff: Enable
//@ compile-flags: --emit=llvm-ir
//@ xfail: ice "has escaping bound vars"
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_apply, Const, Active, Active)]
fn apply(f: &dyn Fn(f64) -> f64, x: f64) -> f64 {
    f(x)
}

fn main() {
    black_box(d_apply(&|x| x * x, black_box(3.0), 1.0));
}
