// In debug, `map` on an array loses the tangent, and so does `array::from_fn`.
// Needs: forward mode, array.map, debug
// Needs: forward mode, array.from_fn, debug
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 0
//@ gradcheck
//@ xfail: wrong-gradient "d_first" if enzyme-ad>=0.0.14
#![feature(autodiff)]

#[std::autodiff::autodiff_forward(d_first, Dual, Dual)]
#[inline(never)]
fn first(a: f64) -> f64 {
    [a; 4].map(|t| t)[0]
}
