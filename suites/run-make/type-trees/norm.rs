#![feature(autodiff)]

use std::hint::black_box;

#[std::autodiff::autodiff_reverse(d_norm, Duplicated, Active)]
#[unsafe(no_mangle)]
#[inline(never)]
fn norm(v: &[f64; 2]) -> f64 {
    v[0] * v[0] + v[1] * v[1]
}

fn main() {
    let mut gradient = [0.0; 2];
    d_norm(black_box(&[3.0, 4.0]), &mut gradient, 1.0);
    black_box(gradient);
}
