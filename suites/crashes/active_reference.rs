// rustc accepts `Active` for a reference, and Enzyme finds no shadow to add the slope to.
// The message is that of vec_push.rs, and the caller is not. Inside rustc it has no backtrace.
//@ autodiff: Enable
//@ compile-flags: -O --emit=llvm-ir
//@ xfail: assertion "in invertPointerM, under DiffeGradientUtils::addToInvertedPtrDiffe"
//@ xfail: llvm-fatal "cannot find deal with ptr that isnt arg, under DiffeGradientUtils::addToInvertedPtrDiffe" if not native
//@ xfail: llvm-fatal "cannot find deal with ptr that isnt arg" if native
#![feature(autodiff)]
use std::hint::black_box;

#[std::autodiff::autodiff_reverse(d_area, Active, Active, Active)]
fn area<'a>(w: &'a f32, h: &'a f32) -> f32 {
    *w * *h
}

fn main() {
    println!("{}", d_area(black_box(&2.0), black_box(&5.0), 1.0).0);
}
