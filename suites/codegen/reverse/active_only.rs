// `ActiveOnly` on the return takes a seed, and leaves the value out of the result.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_wave, Active, ActiveOnly)]
#[no_mangle]
#[inline(never)]
fn wave(x: f64) -> f64 {
    x.sin()
}

// CHECK-LABEL: define {{.*}}@diffewave(
// CHECK-NOT: @llvm.sin
// CHECK: call fast double @llvm.cos.f64(double %x)
// CHECK-NOT: @llvm.sin
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_wave(black_box(0.0), 1.0), 1.0);
}
