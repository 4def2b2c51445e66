// A `match` on an integer keeps its arms, each with its own tangent.
//@ autodiff: Enable
//@ gradcheck: d_activate(kind=0, x=0.7)
//@ gradcheck: d_activate(kind=1, x=0.7)
//@ gradcheck: d_activate(kind=2, x=0.7)
#![feature(autodiff)]

use std::autodiff::autodiff_forward;
use std::hint::black_box;

#[autodiff_forward(d_activate, Const, Dual, Dual)]
#[no_mangle]
#[inline(never)]
fn activate(kind: u32, x: f64) -> f64 {
    match kind {
        0 => x.sin(),
        1 => x.exp(),
        _ => x * x,
    }
}

// CHECK-LABEL: define {{.*}}@fwddiffeactivate(
// CHECK: switch i32 %kind
// CHECK-DAG: call fast double @llvm.cos.f64(double %x)
// CHECK-DAG: call {{.*}}double @llvm.exp.f64(double %x)
// CHECK: phi fast double
// CHECK-LABEL: {{^}}}

fn main() {
    let at = |kind, x| d_activate(black_box(kind), black_box(x), black_box(2.0));
    assert_eq!([at(0, 0.0), at(1, 0.0), at(2, 3.0)], [(0.0, 2.0), (1.0, 2.0), (9.0, 12.0)]);
}
