// `abs` has a kink: its slope is chosen by the argument's sign.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_magnitude, Active, Active)]
#[no_mangle]
#[inline(never)]
fn magnitude(x: f64) -> f64 {
    x.abs()
}

// CHECK-LABEL: define {{.*}}@diffemagnitude(
// CHECK: [[NEGATIVE:%.+]] = fcmp fast olt double %x, 0.000000e+00
// CHECK: select fast i1 [[NEGATIVE]], double -1.000000e+00, double 1.000000e+00
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_magnitude(black_box(-3.0), 1.0), (3.0, -1.0));
    assert_eq!(d_magnitude(black_box(3.0), 1.0), (3.0, 1.0));
}
