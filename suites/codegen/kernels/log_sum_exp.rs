// Log-sum-exp, shifted by the maximum so that it cannot overflow. Its gradient is softmax.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(softmax, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn log_sum_exp(x: &[f64]) -> f64 {
    let mut largest = f64::MIN;
    for &value in x {
        if value > largest {
            largest = value;
        }
    }
    let mut sum = 0.0;
    for &value in x {
        sum += (value - largest).exp();
    }
    largest + sum.ln()
}

// CHECK-LABEL: define {{.*}}@diffelog_sum_exp(
// CHECK-DAG: fdiv fast double
// CHECK-DAG: call fast double @llvm.exp.f64(
// CHECK-DAG: getelementptr {{.*}}ptr %"x.0'"
// CHECK-LABEL: {{^}}}

fn main() {
    let mut dx = [0.0; 2];
    softmax(black_box(&[1000.0, 1000.0 + 3.0f64.ln()]), &mut dx, 1.0);
    assert!((dx[0] - 0.25).abs() < 1e-12 && (dx[1] - 0.75).abs() < 1e-12);
}
