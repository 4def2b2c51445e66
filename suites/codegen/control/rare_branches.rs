// Branches that ordinary points miss: a narrow window, a far threshold, and a long slice's tail.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::{autodiff_forward, autodiff_reverse};
use std::hint::black_box;

#[autodiff_forward(d_window, Dual, Dual)]
#[no_mangle]
#[inline(never)]
fn window(x: f64) -> f64 {
    if x > 7.25 && x < 7.5 {
        x * x.sin()
    } else if x < -300.0 {
        x * x * x
    } else {
        x.cos()
    }
}

#[autodiff_reverse(d_tail, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn tail(x: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in 0..x.len() {
        total += if i < 200 { x[i] } else { x[i] * x[i - 200].sin() };
    }
    total
}

// CHECK-DAG: define {{.*}}@fwddiffewindow(
// CHECK-DAG: define {{.*}}@diffetail(

fn main() {
    assert_eq!(d_window(black_box(-400.0), 1.0).1, 480_000.0);
    let mut gradient = [0.0; 201];
    d_tail(black_box(&[0.0; 201][..]), &mut gradient, 1.0);
    assert_eq!((gradient[199], gradient[200]), (1.0, 0.0));
}
