// Each instance of a generic function gets a derivative in its own type.
//@ revisions: single double
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_cube, Duplicated, Active)]
#[inline(never)]
fn cube<T: std::ops::Mul<Output = T> + Copy>(x: &T) -> T {
    *x * *x * *x
}

#[cfg(single)]
type Real = f32;
#[cfg(double)]
type Real = f64;

// CHECK-LABEL: define {{.*}}@diffe{{.*}}cube
// single: fmul fast float
// single: store float %{{.+}}, ptr %"x'"
// double: fmul fast double
// double: store double %{{.+}}, ptr %"x'"
// CHECK-LABEL: {{^}}}

fn main() {
    let mut dx = black_box(1.0);
    assert_eq!(d_cube::<Real>(black_box(&2.0), &mut dx, 1.0), 8.0);
    assert_eq!(dx, 13.0);
}
