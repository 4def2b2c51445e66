// The tangent of a recursive function calls itself.
//@ autodiff: Enable
//@ gradcheck: d_nest(x=0.8, depth=3)
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_nest, Dual, Const, Dual)]
#[no_mangle]
#[inline(never)]
fn nest(x: f64, depth: u32) -> f64 {
    if depth == 0 { x } else { nest(x, depth - 1).sin() }
}

// CHECK: define {{.*}}{ double, double } [[SELF:@fwddiffenest\.[0-9]+]](
// CHECK: call {{.*}}[[SELF]](
// CHECK: call fast double @llvm.cos.f64(

fn main() {
    let (_, slope) = d_nest(black_box(0.5), black_box(1.0), black_box(2));
    assert!((slope - 0.5f64.cos() * 0.5f64.sin().cos()).abs() < 1e-14);
}
