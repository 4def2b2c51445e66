// Iterator adaptors and a closure are differentiated like the loop that they become.
//@ autodiff: Enable
//@ gradcheck: d_dot(x=[0.5, -1.5, 2.0], y=[1.25, 0.75, -3.0])
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_dot, Duplicated, Const, Active)]
#[no_mangle]
#[inline(never)]
fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(a, b)| a * b).sum()
}

// CHECK-LABEL: define {{.*}}@diffedot(
// CHECK-NOT: %"y.0'"
// CHECK: getelementptr {{.*}}ptr %"x.0'", i64 %
// CHECK: fadd fast {{.*}}double
// CHECK-NOT: %"y.0'"
// CHECK-LABEL: {{^}}}

fn main() {
    let (x, y) = black_box((&[1.0, 2.0, 3.0][..], &[4.0, 5.0, 6.0][..]));
    let mut dx = [0.0; 3];
    assert_eq!(d_dot(x, &mut dx, y, 1.0), 32.0);
    assert_eq!(dx, [4.0, 5.0, 6.0]);
}
