// A callee that is not inlined gets a derivative of its own, which the caller's calls.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[no_mangle]
#[inline(never)]
fn inner(x: f64) -> f64 {
    x.sin()
}

#[autodiff_reverse(d_outer, Active, Active)]
#[no_mangle]
#[inline(never)]
fn outer(x: f64) -> f64 {
    inner(x * x)
}

// CHECK-LABEL: define {{.*}}@diffeouter(
// CHECK: [[SQUARE:%.+]] = fmul double %x, %x
// CHECK: call {{.*}}@diffeinner(double [[SQUARE]]
// CHECK-LABEL: {{^}}}
// CHECK-LABEL: define {{.*}}@diffeinner(
// CHECK: call fast double @llvm.cos.f64(double %x)
// CHECK-LABEL: {{^}}}

fn main() {
    let (_, slope) = d_outer(black_box(1.5), 1.0);
    assert!((slope - 3.0 * 2.25f64.cos()).abs() < 1e-14);
}
