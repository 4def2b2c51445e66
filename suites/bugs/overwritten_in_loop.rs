// In a loop, an element that `from_fn` read and that is then overwritten has a wrong gradient.
// Needs: reverse mode, array.from_fn, loop.range, update.set
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_product(x=[1.0, 2.0, 3.0, 4.0], a=1.5, n=2)
//@ xfail: wrong-gradient "d_product" if enzyme-ad>=0.0.14
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_product, Duplicated, Active, Const, Active)]
#[inline(never)]
fn product(x: &mut [f64], a: f64, n: usize) -> f64 {
    let mut total = a;
    for _ in 0..n {
        total *= std::array::from_fn::<f64, 4, _>(|i| x[i])[0];
        x[0] = a;
    }
    total
}
