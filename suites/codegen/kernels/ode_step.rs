// A midpoint step of a pendulum, in both modes, with respect to its angle and speed.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::{autodiff_forward, autodiff_reverse};
use std::hint::black_box;

#[autodiff_forward(tangent, Dual, Const, Dual)]
#[autodiff_reverse(adjoint, Duplicated, Const, Duplicated)]
#[no_mangle]
#[inline(never)]
fn step(state: &[f64; 2], dt: f64, next: &mut [f64; 2]) {
    let [angle, speed] = *state;
    let middle = (angle + 0.5 * dt * speed, speed - 0.5 * dt * angle.sin());
    next[0] = angle + dt * middle.1;
    next[1] = speed - dt * middle.0.sin();
}

// CHECK-LABEL: define {{.*}}@fwddiffestep(
// CHECK-COUNT-2: call fast double @llvm.cos.f64(
// CHECK-LABEL: {{^}}}
// CHECK-LABEL: define {{.*}}@diffestep(
// CHECK-COUNT-2: call fast double @llvm.cos.f64(
// CHECK: store {{.*}}double{{.*}}, ptr %"state'"
// CHECK-LABEL: {{^}}}

fn main() {
    // At rest the Jacobian is [[1 - dt²/2, dt], [-dt, 1 - dt²/2]].
    let (rest, dt) = black_box((&[0.0, 0.0], 0.5));
    let (mut next, mut column, mut row) = ([0.0; 2], [0.0; 2], [0.0; 2]);
    tangent(rest, black_box(&[1.0, 0.0]), dt, &mut next, &mut column);
    adjoint(rest, &mut row, dt, &mut next, black_box(&mut [1.0, 0.0]));
    assert_eq!((column, row), ([0.875, -0.5], [0.875, 0.5]));
}
