// `vec!` takes zeroed memory where its element is 0, and so never copies the tangent.
// Needs: forward mode, vec.repeat
// Needs: forward mode, vec.nested
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_first(a=0.0, n=3)
//@ xfail: wrong-gradient "d_first"
//@ xfail: run-failure "SIGSEGV"
//@ xfail: signal "in MustExitScalarEvolution" if native
#![feature(autodiff)]

#[std::autodiff::autodiff_forward(d_first, Dual, Const, Dual)]
#[inline(never)]
fn first(a: f64, n: usize) -> f64 {
    vec![a; n + 4][0]
}
