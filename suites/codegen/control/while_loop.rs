// The count depends on the data, so the record of the iterations grows as the loop runs.
//@ autodiff: Enable
//@ gradcheck: d_grow(x=1.7)
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_grow, Active, Active)]
#[no_mangle]
#[inline(never)]
fn grow(x: f64) -> f64 {
    let mut y = x;
    while y < 100.0 {
        y *= y;
    }
    y
}

// CHECK-LABEL: define {{.*}}@diffegrow(
// CHECK: call {{.*}}@realloc(
// CHECK-DAG: call void @free(
// CHECK-DAG: fmul fast double
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_grow(black_box(2.0), 1.0), (256.0, 1024.0));
}
