// A fused multiply-add has the tangent of its two steps.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_fused, Dual, Dual, Dual, Dual)]
#[no_mangle]
#[inline(never)]
fn fused(a: f64, b: f64, c: f64) -> f64 {
    a.mul_add(b, c)
}

// CHECK-LABEL: define {{.*}}@fwddiffefused(
// CHECK-DAG: fmul fast double {{%"a'", %b|%b, %"a'"}}
// CHECK-DAG: fmul fast double {{%"b'", %a|%a, %"b'"}}
// CHECK-DAG: fadd fast double {{.*}}%"c'"
// CHECK-LABEL: {{^}}}

fn main() {
    let (a, da, b, db, c, dc) = black_box((2.0, 1.0, 3.0, 10.0, 4.0, 100.0));
    assert_eq!(d_fused(a, da, b, db, c, dc), (10.0, 123.0));
}
