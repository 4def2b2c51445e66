// `Dualv` packs all the lanes of a slice's tangent into one slice, lane after lane.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_mix, 2, Dualv, Dualv)]
#[no_mangle]
#[inline(never)]
fn mix(x: &[f32], out: &mut [f32]) {
    out[0] = x[0] * x[1];
}

// CHECK-LABEL: define {{.*}}@fwddiffe2mix(
// CHECK-SAME: [2 x ptr] %"x.0'"
// CHECK-SAME: [2 x ptr] %"out.0'"
// CHECK: fmul fast {{.*}}float
// CHECK: fadd fast {{.*}}float
// CHECK: store float %{{.+}}, ptr %out.0
// CHECK-LABEL: {{^}}}

fn main() {
    let (x, dx) = black_box((&[3.0, 4.0][..], &[1.0, 0.0, 0.0, 1.0][..]));
    let (mut out, mut d_out) = ([0.0], [0.0; 2]);
    d_mix(x, dx, black_box(&mut out), black_box(&mut d_out));
    assert_eq!((out, d_out), ([12.0], [4.0, 3.0]));
}
