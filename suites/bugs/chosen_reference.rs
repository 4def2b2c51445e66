// In a loop, an update through a reference that an `if` chose loses the gradient.
// Needs: reverse mode, branch.target, loop.range
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 2
//@ gradcheck: d_update(x=[1.0, 2.0], a=1.5, n=1)
//@ xfail: wrong-gradient "d_update"
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_update, Duplicated, Active, Const, Active)]
#[inline(never)]
fn update(x: &[f64], a: f64, n: usize) -> f64 {
    let (mut first, mut second) = (a, x[1]);
    for _ in 0..n {
        first = second;
        let factor = first;
        *(if a > 2.0 { &mut first } else { &mut second }) *= factor;
    }
    first
}
