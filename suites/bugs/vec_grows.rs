// The tangents of a `Vec` that is pushed to from empty are wrong.
// Needs: forward mode, vec.grow
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_square(a=1.5, n=0)
//@ xfail: wrong-gradient "d_square"
#![feature(autodiff)]

#[std::autodiff::autodiff_forward(d_square, Dual, Const, Dual)]
#[inline(never)]
fn square(a: f64, n: usize) -> f64 {
    let mut all = Vec::new();
    for _ in 0..2 * n + 1 {
        all.push(a);
    }
    a + all[n] * all[0]
}
