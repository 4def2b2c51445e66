// The reverse pass takes the branch that the primal took. Zero is left to untaken_branch.rs.
//@ autodiff: Enable
//@ opt-level: 0 3
//@ gradcheck: piecewise(x=-4..-0.001)
//@ gradcheck: piecewise(x=0.001..4)
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_piecewise, Active, Active)]
#[no_mangle]
#[inline(never)]
fn piecewise(x: f64) -> f64 {
    if x > 1.0 { x.ln() } else { x.sin() }
}

// CHECK-LABEL: define {{.*}}@diffepiecewise(
// CHECK: [[TAKEN:%.+]] = fcmp ogt double %x, 1.000000e+00
// CHECK: select fast i1 [[TAKEN]]
// CHECK-DAG: call fast double @llvm.cos.f64(
// CHECK-DAG: fdiv fast double

fn main() {
    assert_eq!(d_piecewise(black_box(4.0), 1.0).1, 0.25);
    assert!((d_piecewise(black_box(0.5), 1.0).1 - 0.5f64.cos()).abs() < 1e-14);
}
