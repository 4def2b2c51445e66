// `atan` is a call into the C library, which Enzyme knows by name.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_angle, Active, Active)]
#[no_mangle]
#[inline(never)]
fn angle(x: f64) -> f64 {
    x.atan()
}

// CHECK-LABEL: define {{.*}}@diffeangle(
// CHECK: [[SQUARE:%.+]] = fmul fast double %x, %x
// CHECK: [[SUM:%.+]] = fadd fast double {{.*}}[[SQUARE]]
// CHECK: fdiv fast double {{.*}}, [[SUM]]
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_angle(black_box(1.0), 1.0).1, 0.5);
}
