// An output behind `&mut` gets its tangent in its shadow, which is overwritten.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_square_into, Dual, Dual)]
#[no_mangle]
#[inline(never)]
fn square_into(x: &f64, out: &mut f64) {
    *out = x * x;
}

// CHECK-LABEL: define {{.*}}@fwddiffesquare_into(
// CHECK-NOT: load double, ptr %"out'"
// CHECK-DAG: store double %{{.+}}, ptr %"out'"
// CHECK-DAG: store double %{{.+}}, ptr %out
// CHECK-LABEL: {{^}}}

fn main() {
    let (mut out, mut d_out) = (0.0, 100.0);
    d_square_into(black_box(&3.0), black_box(&0.5), &mut out, &mut d_out);
    assert_eq!((out, d_out), (9.0, 3.0));
}
