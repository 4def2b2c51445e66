// Reverse mode at width 2: each lane has a shadow for the input and one for the output.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_square_into, 2, Duplicated, Duplicated)]
#[no_mangle]
#[inline(never)]
fn square_into(x: &f64, out: &mut f64) {
    *out = x * x;
}

// CHECK-LABEL: define {{.*}}@diffe2square_into(
// CHECK-DAG: extractvalue [2 x ptr] %"out'", 0
// CHECK-DAG: extractvalue [2 x ptr] %"out'", 1
// CHECK: [[SECOND:%.+]] = extractvalue [2 x ptr] %"x'", 1
// CHECK: [[OLD:%.+]] = load double, ptr [[SECOND]]
// CHECK: [[NEW:%.+]] = fadd fast double {{.*}}[[OLD]]
// CHECK: store double [[NEW]], ptr [[SECOND]]
// CHECK-LABEL: {{^}}}

fn main() {
    let (mut first, mut second, mut out) = black_box((1.0, 1.0, 0.0));
    let (mut first_seed, mut second_seed) = black_box((1.0, -2.0));
    let x = black_box(&3.0);
    d_square_into(x, &mut first, &mut second, &mut out, &mut first_seed, &mut second_seed);
    assert_eq!((out, first, second), (9.0, 7.0, -11.0));
}
