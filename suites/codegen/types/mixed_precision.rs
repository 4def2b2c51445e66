// The adjoint of a widening is a narrowing.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_widen, Duplicated, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn widen(x: &f32, y: &f64) -> f64 {
    *x as f64 * y
}

// CHECK-LABEL: define {{.*}}@diffewiden(
// CHECK: fpext float %{{.+}} to double
// CHECK: fptrunc {{.*}}double %{{.+}} to float
// CHECK: store float %{{.+}}, ptr %"x'"
// CHECK-LABEL: {{^}}}

fn main() {
    let (mut dx, mut dy) = (0.0, 0.0);
    assert_eq!(d_widen(black_box(&1.5), &mut dx, black_box(&4.0), &mut dy, 1.0), 6.0);
    assert_eq!((dx, dy), (4.0, 1.5));
}
