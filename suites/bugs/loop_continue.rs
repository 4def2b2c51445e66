// The reverse pass of a loop with `continue` reads memory that was never written.
// Needs: reverse mode, loop.continue
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_product(x=[1.0, 2.0, 3.0, 4.0], a=-0.5, n=1)
//@ xfail: run-failure "SIGSEGV"
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_product, Duplicated, Active, Const, Active)]
#[inline(never)]
fn product(x: &[f64], a: f64, n: usize) -> f64 {
    let (mut total, mut k) = (a, n + 1);
    while k > 0 {
        k -= 1;
        if x[0] < total {
            continue;
        }
        total *= x[3 - k];
    }
    total
}
