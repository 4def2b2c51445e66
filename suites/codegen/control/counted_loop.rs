// The reverse pass needs each iteration's value. The count is known, so one allocation holds them.
//@ autodiff: Enable
//@ gradcheck: d_iterate(x=0.9, steps=5)
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_iterate, Active, Const, Active)]
#[no_mangle]
#[inline(never)]
fn iterate(x: f64, steps: usize) -> f64 {
    let mut y = x;
    for _ in 0..steps {
        y = y.sin();
    }
    y
}

// CHECK-LABEL: define {{.*}}@diffeiterate(
// CHECK: call {{.*}}@malloc(
// CHECK-DAG: call void @free(
// CHECK-DAG: call fast double @llvm.cos.f64(
// CHECK-LABEL: {{^}}}

fn main() {
    let (_, slope) = d_iterate(black_box(0.5), black_box(2), 1.0);
    assert!((slope - 0.5f64.cos() * 0.5f64.sin().cos()).abs() < 1e-14);
}
