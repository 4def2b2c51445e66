// An argument that is overwritten: its shadow turns from the seed into the gradient.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_square_in_place, Duplicated)]
#[no_mangle]
#[inline(never)]
fn square_in_place(x: &mut f64) {
    *x *= *x;
}

// CHECK-LABEL: define {{.*}}@diffesquare_in_place(
// CHECK: [[BEFORE:%.+]] = load double, ptr %x
// CHECK: store double %{{.+}}, ptr %x
// CHECK: fmul fast double {{.*}}[[BEFORE]]
// CHECK: store double %{{.+}}, ptr %"x'"
// CHECK-LABEL: {{^}}}

fn main() {
    let (mut x, mut dx) = black_box((3.0, 0.5));
    d_square_in_place(&mut x, &mut dx);
    assert_eq!((x, dx), (9.0, 3.0));
}
