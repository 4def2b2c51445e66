// The derivative of the cosine is minus the sine.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_cosine, Active, Active)]
#[no_mangle]
#[inline(never)]
fn cosine(x: f64) -> f64 {
    x.cos()
}

// CHECK-LABEL: define {{.*}}@diffecosine(
// CHECK: [[SINE:%.+]] = {{.*}}call fast double @llvm.sin.f64(double %x)
// CHECK: fneg fast double [[SINE]]
// CHECK-LABEL: {{^}}}

fn main() {
    let (_, slope) = d_cosine(black_box(0.5), 1.0);
    assert!((slope + 0.5f64.sin()).abs() < 1e-14);
}
