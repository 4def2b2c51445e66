// `DuplicatedOnly` on an output takes its seed, and does not ask for its value.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_wave_into, Duplicated, DuplicatedOnly)]
#[no_mangle]
#[inline(never)]
fn wave_into(x: &f64, out: &mut f64) {
    *out = x.sin();
}

// CHECK-LABEL: define {{.*}}@diffewave_into(
// CHECK-NOT: @llvm.sin
// CHECK: load double, ptr %"out'"
// CHECK: call fast double @llvm.cos.f64(
// CHECK: store double %{{.+}}, ptr %"x'"
// CHECK-LABEL: {{^}}}

fn main() {
    let (mut dx, mut out, mut seed) = black_box((1.0, 0.0, 2.0));
    unsafe { d_wave_into(black_box(&0.0), &mut dx, &mut out, &mut seed) };
    assert_eq!(dx, 3.0);
}
