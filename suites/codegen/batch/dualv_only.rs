// `DualvOnly` should pack an output's lanes as `Dualv` does. The macro takes it, but rustc panics
// when it lowers the slice.
//@ autodiff: Enable
//@ xfail: ice "unexpected activity"
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_wave, 2, Dualv, DualvOnly)]
#[no_mangle]
#[inline(never)]
fn wave(x: &[f32], out: &mut [f32]) {
    out[0] = x[0].sin();
}

// CHECK-LABEL: define {{.*}}@fwddiffe2wave(
// CHECK-SAME: [2 x ptr] %"out.0'"
// CHECK: call fast float @llvm.cos.f32(
// CHECK-LABEL: {{^}}}

fn main() {
    let (x, dx) = black_box((&[0.0][..], &[2.0, -3.0][..]));
    let mut d_out = [0.0; 2];
    d_wave(x, dx, black_box(&mut [0.0]), black_box(&mut d_out));
    assert_eq!(d_out, [2.0, -3.0]);
}
