// `powf` in both arguments: a lower power for the base, and a logarithm for the exponent.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_power, Active, Active, Active)]
#[no_mangle]
#[inline(never)]
fn power(base: f64, exponent: f64) -> f64 {
    base.powf(exponent)
}

// CHECK-LABEL: define {{.*}}@diffepower(
// CHECK: [[LOWER:%.+]] = {{fadd fast double %exponent, -|fsub fast double %exponent, }}1.000000e+00
// CHECK-DAG: call fast double @llvm.pow.f64(double %base, double [[LOWER]])
// CHECK-DAG: call fast double @llvm.log.f64(double %base)
// CHECK-LABEL: {{^}}}

fn main() {
    let (value, by_base, by_exponent) = d_power(black_box(2.0), black_box(3.0), 1.0);
    assert_eq!((value, by_base), (8.0, 12.0));
    assert!((by_exponent - 8.0 * 2.0f64.ln()).abs() < 1e-14);
}
