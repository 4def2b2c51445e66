// `DualOnly` on an output asks for its tangent and not for its value.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_wave_into, Dual, DualOnly)]
#[no_mangle]
#[inline(never)]
fn wave_into(x: &f64, out: &mut f64) {
    *out = x.sin();
}

// CHECK-LABEL: define {{.*}}@fwddiffewave_into(
// CHECK-NOT: @llvm.sin
// CHECK: call fast double @llvm.cos.f64(
// CHECK: [[TANGENT:%.+]] = fmul fast double
// CHECK: store double [[TANGENT]], ptr %"out'"
// CHECK-NOT: store
// CHECK-LABEL: {{^}}}

fn main() {
    let (mut out, mut d_out) = (0.0, 0.0);
    unsafe { d_wave_into(black_box(&0.5), black_box(&2.0), &mut out, &mut d_out) };
    assert!((d_out - 2.0 * 0.5f64.cos()).abs() < 1e-14);
}
