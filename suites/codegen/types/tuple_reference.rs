// A tuple of two float types behind a reference: each field's gradient has that field's type.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_area, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn area(sides: &(f64, f32)) -> f64 {
    sides.0 * sides.1 as f64
}

// CHECK-LABEL: define {{.*}}@diffearea(
// CHECK: [[SECOND:%.+]] = getelementptr {{.*}}ptr %"sides'", i64 8
// CHECK-DAG: store float %{{.+}}, ptr [[SECOND]]
// CHECK-DAG: store double %{{.+}}, ptr %"sides'"
// CHECK-LABEL: {{^}}}

fn main() {
    let mut shadow = black_box((0.0, 0.0));
    assert_eq!(d_area(black_box(&(3.0, 4.0)), &mut shadow, 1.0), 12.0);
    assert_eq!(shadow, (4.0, 3.0));
}
