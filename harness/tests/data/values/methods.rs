//@ autodiff: Enable
//@ edition: 2024
//@ gradcheck
//@ gradcheck: d_cell(c=std::cell::Cell::default())
#![feature(autodiff)]
#![deny(warnings, missing_docs)]
#![allow(dead_code)]
//! Methods, and signatures as numerical crates write them.
use std::autodiff::*;
mod core {
    pub type Real = f64;
}
use crate::core::Real;
struct Poly<const N: usize> {
    c: [Real; N],
}
trait Eval {
    fn eval(&self, x: f64) -> f64;
    fn d_eval(&self, d: &mut Self, x: f64, s: f64) -> (f64, f64);
}
impl<const N: usize> Eval for Poly<N> {
    #[autodiff_reverse(d_eval, Duplicated, Active, Active)]
    fn eval(&self, x: f64) -> f64 {
        let mut s = 0.0;
        for c in self.c {
            s = s * x + c
        }
        s
    }
}
struct Window<'a, T> {
    d: &'a [T],
    r: std::ops::Range<usize>,
}
trait Sum {
    fn sum(&self) -> f64;
    fn d_sum(&self, d: &mut Self, s: f64) -> f64;
}
impl<'a> Sum for Window<'a, f64> {
    #[cfg_attr(not(test), autodiff_reverse(d_sum, Duplicated, Active))]
    fn sum(&self) -> f64 {
        let mut s = 0.0;
        for i in self.r.clone() {
            s += self.d[i] * self.d[i]
        }
        s
    }
}
trait Field {
    fn k(&self) -> f64;
    fn e(&self, x: f64) -> f64;
    fn d_e(&self, x: f64, s: f64) -> (f64, f64);
}
struct Well(f64);
impl Field for Well {
    fn k(&self) -> f64 {
        self.0
    }
    #[autodiff_reverse(d_e, Const, Active, Active)]
    fn e(&self, x: f64) -> f64 {
        self.0 * x * x
    }
}
#[autodiff_reverse(d_imp, Const, Active, Active)]
fn imp<F: Field + ?Sized>(f: &F, x: f64) -> f64 {
    f.k() * x.sin()
}
#[repr(C, packed)]
struct Packed {
    tag: u8,
    v: [f64; 2],
}
#[autodiff_reverse(d_packed, Const, Active, Active)]
fn packed(p: &Packed, x: f64) -> f64 {
    let v = p.v;
    v[0] * x * x
}
#[autodiff_reverse(d_grow, Duplicated, Duplicated)]
fn grow(x: &[f64], out: &mut Vec<f64>) {
    for (o, v) in out.iter_mut().zip(x) {
        *o = v * v
    }
}
#[autodiff_reverse(d_named, Const, Const, Active, Active)]
fn named(name: &str, r: &Result<u8, ()>, x: f64) -> f64 {
    if name.is_empty() && r.is_ok() { x * x } else { x.exp() }
}
#[autodiff_forward(d_rows, Dual, Dual)]
fn rows(x: &[f64], out: &mut [&mut [f64]]) {
    for r in out.iter_mut() {
        for (o, v) in r.iter_mut().zip(x) {
            *o = v.sin()
        }
    }
}
fn outer() {
    struct Local {
        a: f64,
    }
    #[autodiff_reverse(d_inner, Duplicated, Active)]
    fn inner(l: &Local) -> f64 {
        l.a * l.a
    }
}
trait Number: Copy + std::ops::Mul<Output = Self> {}
macro_rules! real { ($($t:ty)*) => { $(impl Number for $t {})* } }
real!(f32 f64 i32);
#[autodiff_reverse(d_sq, Duplicated, Active)]
fn sq<T: Number>(x: &T) -> T {
    *x * *x
}
macro_rules! with {
    ($a:ident) => {
        #[$a(d_with, Active, Active)]
        fn with(x: f64) -> f64 {
            x * x
        }
    };
}
with!(autodiff_reverse);
#[autodiff_reverse(d_cell, Const, Active, Active)]
fn cell(c: &std::cell::Cell<u32>, x: f64) -> f64 {
    c.set(c.get() + 1);
    x * x
}
