// Where two arms of a `match` give the same value, its gradient is counted twice.
// Needs: reverse mode, branch.match
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_pick(n=1)
//@ xfail: wrong-gradient "d_pick"
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_pick, Active, Duplicated, Const, Active)]
#[inline(never)]
fn pick(a: f64, x: &[f64; 1], n: usize) -> f64 {
    match n { 0 => a, 1 => a, 2 => 0.0, _ => x[0] }
}
