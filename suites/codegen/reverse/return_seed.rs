// The seed of an `Active` return should scale the gradient. rustc never passes it to Enzyme, which
// then uses 1. This test alone fails on that; the others get a note.
//@ autodiff: Enable
//@ xfail: wrong-gradient "the seed of the return value"
//@ gradcheck: dret=any
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_wave, Active, Active)]
#[no_mangle]
#[inline(never)]
fn wave(x: f64) -> f64 {
    x.sin()
}

// CHECK-LABEL: define {{.*}}@diffewave(
// CHECK: call fast double @llvm.cos.f64(double %x)
// CHECK-LABEL: {{^}}}

fn main() {
    let (_, slope) = d_wave(black_box(0.0), black_box(2.0));
    assert!(slope == 2.0, "the seed scales the gradient");
}
