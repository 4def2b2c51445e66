// Each derivative is wrong down one branch only, which usual points do not take.
//@ autodiff: Enable
//@ edition: 2021
//@ opt-level: 0 3
//@ gradcheck
#![feature(autodiff)]
use std::autodiff::*;

// The same number, but Enzyme takes it for a constant.
fn stop(v: f64) -> f64 { (v * 1099511627776.0) as i64 as f64 / 1099511627776.0 }
fn square(x: f64, wrongly: bool) -> f64 { if wrongly { stop(x) * x } else { x * x } }

#[autodiff_reverse(d_far, Active, Active)]
fn far(x: f64) -> f64 { square(x, x < -731.5 && x > -740.0) }

#[autodiff_reverse(d_window, Active, Active)]
fn window(x: f64) -> f64 { square(x, x > 7.3 && x < 7.301) }

#[autodiff_forward(d_nested, Dual, Dual, Dual, Dual)]
fn nested(x: f64, y: f64, z: f64) -> f64 {
    if x > 50.0 { if y < -60.0 { square(z, (z - 20.0).abs() < 0.01) } else { y * z } } else { x }
}

#[autodiff_forward(d_close, Dual, Dual, Dual)]
fn close(x: f64, y: f64) -> f64 { square(x, (x - 3.0 * y - 11.0).abs() < 1e-3) + y }

#[autodiff_forward(d_ball, Dual, Dual, Dual)]
fn ball(x: f64, y: f64) -> f64 { square(x, (x - 5.0).powi(2) + (y + 9.0).powi(2) < 1e-4) + y }

#[autodiff_forward(d_steep, Dual, Dual)]
fn steep(x: f64) -> f64 { let e = x.exp(); if e > 1e6 && e < 1e8 { stop(x) + x } else { e } }

#[autodiff_forward(d_clamped, Dual, Dual)]
fn clamped(x: f64) -> f64 { x + stop((x - 300.0).min(5.0).max(0.0)) }

// Usual points take this branch too, but the term shows only near its end.
#[autodiff_forward(d_brink, Dual, Dual)]
fn brink(x: f64) -> f64 { if x < 900.0 { x + stop((-(x - 874.0).powi(2)).exp()) } else { x * x } }

#[autodiff_forward(d_flags, Dual, Const, Const, Const, Const, Const, Const, Dual)]
fn flags(x: f64, a: bool, b: bool, c: bool, d: bool, e: bool, f: bool) -> f64 {
    square(x, a && !b && c && d && !e && f)
}

#[autodiff_forward(d_code, Dual, Const, Dual)]
fn code(x: f64, n: i32) -> f64 {
    match n { 0 => x, 5 => x.sin(), -4711 => stop(x) * x, 90 => x.cos(), _ => x * x }
}

#[autodiff_forward(d_residue, Dual, Const, Dual)]
fn residue(x: f64, n: u32) -> f64 { square(x, n > 1000 && n % 37 == 21) }

#[autodiff_forward(d_bucket, Dual, Dual)]
fn bucket(x: f64) -> f64 { square(x, (x * 4.0) as i32 == 75) }

#[autodiff_reverse(d_long, Duplicated, Active)]
fn long(a: &[f64]) -> f64 { square(a[0], a.len() > 300) }

#[autodiff_reverse(d_exactly, Duplicated, Active)]
fn exactly(a: &[f64]) -> f64 { square(a[0], a.len() == 23) }

#[autodiff_reverse(d_late, Duplicated, Active)]
fn late(a: &[f64]) -> f64 {
    let (mut sum, mut i) = (0.0, 0);
    while i < a.len() { sum += square(a[i], i == 150); i += 1; }
    sum
}

#[autodiff_reverse(d_total, Duplicated, Active)]
fn total(a: &[f64]) -> f64 {
    let (mut sum, mut i) = (0.0, 0);
    while i < a.len() { sum += a[i]; i += 1; }
    square(a[0], sum > 41.0 && sum < 42.0)
}

#[autodiff_reverse(d_grid, Const, Const, Duplicated, Active)]
fn grid(rows: usize, columns: usize, a: &[f64]) -> f64 {
    if rows < 5 || columns <= rows || a.len() != rows * columns + 1 { return 0.0; }
    stop(a[columns]) * a[0]
}

#[autodiff_reverse(d_asserted, Const, Duplicated, Duplicated, Active)]
fn asserted(n: usize, a: &[f64], b: &[f64]) -> f64 {
    assert!(a.len() == n * n * n && b.len() == 3 * n + 2);
    square(b[1], n == 6) + a[0]
}

#[autodiff_reverse(d_indexed, Const, Duplicated, Active)]
fn indexed(n: usize, a: &[f64]) -> f64 { square(a[40 * n + 70], n == 7) }

#[autodiff_forward(d_ratio, Dual, Dual, Dual)]
fn ratio(x: f64, y: f64) -> f64 { square(x, (x / y - 77.0).abs() < 0.1) + y }

#[autodiff_forward(d_passive, Dual, Const, Dual)]
fn passive(x: f64, k: f64) -> f64 { square(x, k > 123.0 && k < 124.0) }

#[autodiff_forward(d_masked, Dual, Dual)]
fn masked(x: f64) -> f64 { x + (x > 400.0 && x < 401.0) as u8 as f64 * stop(x) }

#[autodiff_forward(d_table, Dual, Const, Dual)]
fn table(x: f64, n: usize) -> f64 { [x, x, x, x, x, x, x, x, x, x, x, stop(x), x][n] * x }

#[autodiff_forward(d_halvings, Dual, Dual)]
fn halvings(x: f64) -> f64 {
    let (mut rest, mut count) = (x.abs(), 0);
    while rest > 1.0 && count < 99 { rest *= 0.5; count += 1; }
    square(x, count == 13)
}

#[autodiff_reverse(d_counted, Duplicated, Active)]
fn counted(a: &[f64]) -> f64 {
    square(a[0], a.iter().filter(|&&t| t > 50.0 && t < 60.0).count() >= 3)
}

#[autodiff_reverse(d_too_long_to_follow, Duplicated, Active)]
fn too_long_to_follow(a: &[f64]) -> f64 { square(a[0], a.len() > 20_000) }

fn main() {}
