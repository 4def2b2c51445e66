// Width 4 shares one cosine among its four lanes.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_wave, 4, Dual, DualOnly)]
#[no_mangle]
#[inline(never)]
fn wave(x: &f64) -> f64 {
    x.sin()
}

// CHECK-LABEL: define {{.*}}[4 x double] @fwddiffe4wave(
// CHECK: extractvalue [4 x ptr] %"x'", 3
// CHECK: call fast double @llvm.cos.f64(
// CHECK-NOT: @llvm.cos
// CHECK: ret [4 x double]
// CHECK-LABEL: {{^}}}

fn main() {
    let (x, [a, b, c, d]) = black_box((&0.0, [&1.0, &2.0, &3.0, &4.0]));
    assert_eq!(d_wave(x, a, b, c, d), [1.0, 2.0, 3.0, 4.0]);
}
