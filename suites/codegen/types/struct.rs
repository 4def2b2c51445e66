// A struct's shadow is a struct. Its floats get gradients, and its integer does not.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[derive(Debug, PartialEq)]
#[repr(C)]
pub struct Body {
    mass: f64,
    copies: u64,
    speed: f64,
}

#[autodiff_reverse(d_momentum, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn momentum(body: &Body) -> f64 {
    body.copies as f64 * body.mass * body.speed
}

// CHECK-LABEL: define {{.*}}@diffemomentum(
// CHECK: [[SPEED:%.+]] = getelementptr {{.*}}ptr %"body'", i64 16
// CHECK-DAG: store double %{{.+}}, ptr [[SPEED]]
// CHECK-DAG: store double %{{.+}}, ptr %"body'"
// CHECK-NOT: store i64
// CHECK-LABEL: {{^}}}

fn main() {
    let body = black_box(Body { mass: 3.0, copies: 2, speed: 5.0 });
    let mut shadow = black_box(Body { mass: 0.0, copies: 7, speed: 0.0 });
    assert_eq!(d_momentum(&body, &mut shadow, 1.0), 30.0);
    assert_eq!(shadow, Body { mass: 10.0, copies: 7, speed: 6.0 });
}
