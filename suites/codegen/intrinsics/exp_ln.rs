// The chain rule through `exp` and `ln`: the slope of softplus is the logistic function.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_softplus, Active, Active)]
#[no_mangle]
#[inline(never)]
fn softplus(x: f64) -> f64 {
    (1.0 + x.exp()).ln()
}

// CHECK-LABEL: define {{.*}}@diffesoftplus(
// CHECK: [[EXP:%.+]] = {{.*}}call double @llvm.exp.f64(double %x)
// CHECK: [[SUM:%.+]] = fadd double [[EXP]], 1.000000e+00
// CHECK: fdiv fast double %{{.+}}, [[SUM]]
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_softplus(black_box(0.0), 1.0).1, 0.5);
}
