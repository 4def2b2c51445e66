//@ autodiff: Enable
//@ edition: 2021
//@ gradcheck: d_norm(m=Matrix::filled(rows=1..4, cols=1..4, 0.5))
//@ aux-crate: la=algebra.rs
//@ gradcheck: d_trace build=Matrix::square
//@ gradcheck: d_dot
//@ gradcheck: d_apply(g=cosine())
//@ gradcheck: d_leak
#![feature(autodiff)]
use la::{prelude::*, Matrix};
use std::autodiff::*;
#[autodiff_reverse(d_norm, Duplicated, Active)]
fn norm(m: &Matrix<f64>) -> f64 {
    m.norm()
}
#[autodiff_reverse(d_trace, Const, Active, Active)]
fn trace(ms: &[Matrix<f64>], x: f64) -> f64 {
    ms[0].norm() * x * x
}
#[autodiff_reverse(d_dot, Duplicated, Const, Active)]
fn dot(p: &Point, n: Norm) -> f64 {
    match n {
        Norm::Two => p.x * p.y,
        _ => p.x.sin(),
    }
}
fn cosine() -> fn(f64) -> f64 {
    f64::cos
}
#[autodiff_reverse(d_apply, Const, Const, Active, Active)]
fn apply(g: fn(f64) -> f64, k: f64, x: f64) -> f64 {
    if (g as usize) > 0 {
        x * x * k
    } else {
        x
    }
}
