// `powi` lowers its integer exponent by one, and multiplies by it.
//@ autodiff: Enable
//@ gradcheck: d_power(x=1.3, n=4)
//@ gradcheck: d_power(x=-0.7, n=-2)
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_power, Dual, Const, DualOnly)]
#[no_mangle]
#[inline(never)]
fn power(x: f64, n: i32) -> f64 {
    x.powi(n)
}

// CHECK-LABEL: define {{.*}}@fwddiffepower(
// CHECK-DAG: sitofp i32 %n to double
// CHECK-DAG: [[LOWER:%.+]] = {{add i32 %n, -1|sub i32 %n, 1}}
// CHECK: call fast double @llvm.powi.f64.i32(double %x, i32 [[LOWER]])
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_power(black_box(2.0), black_box(0.5), black_box(4)), 16.0);
}
