//@ autodiff: Enable
//@ edition: 2021
//@ opt-level: 0 3
//@ gradcheck
//@ gradcheck: sigmoid32(x=-100..100) points=40
//@ gradcheck: dose(c=0.0, n=1.0)
#![feature(autodiff)]
use std::autodiff::*;

fn stop(v: f64) -> f64 { (v * 1125899906842624.0) as i64 as f64 / 1125899906842624.0 }

// Right, though differences say otherwise or nothing.

#[autodiff_reverse(d_ripple, Active, Active)]
fn ripple(x: f64) -> f64 { x + 1e-9 * (1e9 * x).sin() }

#[autodiff_forward(d_swamped, Dual, Dual)]
fn swamped(x: f64) -> f64 { 1e17 + x * x }

#[autodiff_reverse(d_sigmoid32, Active, Active)]
fn sigmoid32(x: f32) -> f32 { 1.0 / (1.0 + (-x).exp()) }

#[autodiff_forward(d_narrowed, Dual, Dual)]
fn narrowed(x: f64) -> f64 { ((x as f32).sin() + 1000.0) as f64 }

#[autodiff_reverse(d_median, Active, Active, Active, Active)]
fn median(a: f64, b: f64, c: f64) -> f64 { a.min(b).max(a.max(b).min(c)) }

#[autodiff_forward(d_sawtooth, Dual, Dual)]
fn sawtooth(x: f64) -> f64 { x * x - (x * x).floor() + (x * 10.0).round() }

#[autodiff_forward(d_middle, Dual, Dual)]
fn middle(a: &[f64; 5]) -> f64 {
    let (mut v, mut i) = ([a[0], a[1], a[2], a[3], a[4]], 0);
    while i < 20 {
        let (left, right) = (v[i % 4], v[i % 4 + 1]);
        if left > right { v[i % 4] = right; v[i % 4 + 1] = left; }
        i += 1;
    }
    v[2]
}

#[autodiff_forward(d_cents, Dual, Dual)]
fn cents(x: f32) -> f32 { (x * 100.0).round() / 100.0 + x }

// Wrong, through the source.

#[autodiff_reverse(d_soft, Active, Active, Active)]
fn soft(a: f64, b: f64) -> f64 {
    let gap = if a == b { 0.0 } else { (a - b).abs() };
    a.max(b) + (-gap).exp().ln_1p()
}

#[autodiff_forward(d_softplus, Dual, Dual)]
fn softplus(x: f64) -> f64 { if x == 0.0 { std::f64::consts::LN_2 } else { x.exp().ln_1p() } }

#[autodiff_forward(d_shortcut, Dual, Dual, Dual)]
fn shortcut(x: f64, k: f64) -> f64 { if k == 2.75 { x * 15.642631884188171 } else { x * k.exp() } }

#[autodiff_forward(d_cast, Dual, Dual)]
fn cast(x: f64) -> f64 { stop(x) * x }

#[autodiff_forward(d_rare, Dual, Dual)]
fn rare(x: f64) -> f64 { if x > -1.5 { 1e15 + 100.0 * stop(x) } else { x * x } }

#[autodiff_forward(d_halving, Dual, Dual)]
fn halving(x: f64) -> f64 {
    let (mut low, mut width) = (0.0, 1024.0);
    while width > 1e-13 {
        width *= 0.5;
        if (low + width) * (low + width) < 1.0 + x * x { low += width }
    }
    low
}

// Wrong, through the test.

#[autodiff_reverse(d_scratch, Active, Const, Active)]
fn scratch(x: f64, kept: &mut f64) -> f64 { put(kept, x * x); x + get(kept) }
#[inline(never)] fn put(place: &mut f64, v: f64) { *place = v }
#[inline(never)] fn get(place: &f64) -> f64 { *place }

#[autodiff_forward(d_workspace, Dual, Const, Dual)]
fn workspace(x: &[f64], work: &mut [f64]) -> f64 {
    let (mut i, mut sum) = (0, 0.0);
    while i < x.len() { work[i] = x[i].sin(); i += 1; }
    while i > 0 { i -= 1; sum += work[i] * x[i]; }
    sum
}

#[autodiff_forward(d_owned, Dual, Const, Dual)]
fn owned(x: f64, work: &mut Vec<f64>) -> f64 { put(&mut work[0], x * x); x + get(&work[0]) }

// Wrong, through the compiler: both modes take 0 * ln(0).

#[autodiff_forward(t_dose, Dual, Dual, Dual)]
#[autodiff_reverse(d_dose, Active, Active, Active)]
fn dose(c: f64, n: f64) -> f64 { c.powf(n) }

fn main() {}
