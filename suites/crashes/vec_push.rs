// A `Duplicated` vector that grows: Enzyme wants a shadow for its new capacity, an integer.
// The message is that of active_reference.rs, and the caller is not.
//@ autodiff: Enable
//@ compile-flags: -O --emit=llvm-ir
//@ xfail: assertion "in invertPointerM, under AdjointGenerator::recursivelyHandleSubfunction"
//@ xfail: llvm-fatal "cannot find deal with ptr that isnt arg, under AdjointGenerator::recursivelyHandleSubfunction" if not native
//@ xfail: llvm-fatal "cannot find deal with ptr that isnt arg" if native
#![feature(autodiff)]
use std::hint::black_box;

#[std::autodiff::autodiff_reverse(d_grow, Duplicated, Const, Active)]
fn grow(v: &mut Vec<f32>, extra: usize) -> f32 {
    for k in 0..extra {
        v.push(k as f32);
    }
    v[0] * v[1]
}

fn main() {
    black_box(d_grow(&mut vec![1.0, 2.0], &mut vec![0.0; 2], black_box(3), 1.0));
}
