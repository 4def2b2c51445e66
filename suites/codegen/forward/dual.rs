// The product rule in forward mode, at every opt level. `Dual` returns the value and its tangent.
//@ autodiff: Enable
//@ opt-level: 0 1 2 3
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_product, Dual, Dual, Dual)]
#[no_mangle]
#[inline(never)]
fn product(x: f64, y: f64) -> f64 {
    x * y
}

// CHECK-LABEL: define {{.*}}{ double, double } @fwddiffeproduct(
// CHECK-DAG: fmul fast double {{%"x'", %y|%y, %"x'"}}
// CHECK-DAG: fmul fast double {{%"y'", %x|%x, %"y'"}}
// CHECK: [[TANGENT:%.+]] = fadd fast double
// CHECK: insertvalue { double, double } {{.*}}, double [[TANGENT]], 1
// CHECK-LABEL: {{^}}}

fn main() {
    let (x, dx, y, dy) = black_box((3.0, 0.5, 4.0, 2.0));
    assert_eq!(d_product(x, dx, y, dy), (12.0, 8.0));
}
