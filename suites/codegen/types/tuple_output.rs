// A tuple as an output: each field's tangent goes to that field of the shadow.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_polar, Dual, Dual, Dual)]
#[no_mangle]
#[inline(never)]
fn polar(radius: f64, angle: f64, point: &mut (f64, f64)) {
    *point = (radius * angle.cos(), radius * angle.sin());
}

// CHECK-LABEL: define {{.*}}@fwddiffepolar(
// CHECK-DAG: fmul fast {{.*}}double
// CHECK-DAG: store {{.*}}double{{.*}}, ptr %"point'"
// CHECK-LABEL: {{^}}}

fn main() {
    let (radius, d_radius, angle, d_angle) = black_box((2.0, 0.5, 0.0, 3.0));
    let (mut point, mut d_point) = ((0.0, 0.0), (0.0, 0.0));
    d_polar(radius, d_radius, angle, d_angle, &mut point, &mut d_point);
    assert_eq!((point, d_point), ((2.0, 0.0), (0.5, 6.0)));
}
