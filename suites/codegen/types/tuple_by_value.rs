// A tuple by value is passed as two scalars, and so is its tangent. rustc hands Enzyme the four in
// that order, so the second field is taken for the first one's tangent. Even the value is wrong.
//@ autodiff: Enable
//@ xfail: wrong-gradient "the primal value of return"
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_area, Dual, Dual)]
#[no_mangle]
#[inline(never)]
fn area(sides: (f64, f64)) -> f64 {
    sides.0 * sides.1
}

// CHECK-LABEL: define {{.*}}@fwddiffearea(
// CHECK-DAG: fmul fast double {{.*}}%"sides.0'"
// CHECK-DAG: fmul fast double {{.*}}%"sides.1'"
// CHECK: fadd fast double
// CHECK-LABEL: {{^}}}

fn main() {
    let found = d_area(black_box((3.0, 4.0)), black_box((0.5, 2.0)));
    assert!(found == (12.0, 8.0), "each field is paired with its tangent");
}
