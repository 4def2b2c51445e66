// Enzyme refuses an atomic exchange of a float's bits, in either mode.
//@ revisions: forward reverse
//@ autodiff: Enable
//@ xfail: enzyme-error "Active atomic inst not yet handled"
#![feature(autodiff)]

use std::autodiff::*;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

#[cfg_attr(forward, autodiff_forward(d_trade, Dual, Dual, Dual))]
#[cfg_attr(reverse, autodiff_reverse(d_trade, Duplicated, Active, Active))]
#[no_mangle]
#[inline(never)]
fn trade(cell: &mut AtomicU64, x: f64) -> f64 {
    x * f64::from_bits(cell.swap((x * x).to_bits(), Ordering::SeqCst))
}

// forward: define {{.*}}@fwddiffetrade(
// reverse: define {{.*}}@diffetrade(

fn main() {
    let (mut cell, mut d_cell) = (AtomicU64::new(2f64.to_bits()), AtomicU64::new(0));
    assert_eq!(d_trade(&mut cell, &mut d_cell, black_box(3.0), 1.0), (6.0, 2.0));
}
