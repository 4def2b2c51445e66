// `NoTT` keeps rustc's type trees out of the module, and the derivative is right without them.
// Only a rustc built with Enzyme writes any, so what they do is pinned in llvm/type_trees.ll.
//@ revisions: trees bare
//@ autodiff: Enable
//@[bare] autodiff: NoTT
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_square, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn square(x: &f64) -> f64 {
    x * x
}

// bare-NOT: "enzyme_type"
// CHECK-LABEL: define {{.*}}@diffesquare(
// CHECK: [[OLD:%.+]] = load double, ptr %"x'"
// CHECK: [[NEW:%.+]] = fadd fast double {{.*}}[[OLD]]
// CHECK: store double [[NEW]], ptr %"x'"
// CHECK-LABEL: {{^}}}
// bare-NOT: "enzyme_type"

fn main() {
    let mut dx = black_box(0.0);
    assert_eq!(d_square(black_box(&3.0), &mut dx, 1.0), 9.0);
    assert_eq!(dx, 6.0);
}
