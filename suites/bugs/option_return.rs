// A value that comes back from a call in an `Option` has no gradient.
// Needs: reverse mode, option.returned
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_same(a=3.0)
//@ xfail: wrong-gradient "d_same"
#![feature(autodiff)]

#[inline(never)]
fn positive(t: f64) -> Option<f64> {
    if t > 0.1 { Some(t) } else { None }
}

#[std::autodiff::autodiff_reverse(d_same, Active, Active)]
#[inline(never)]
fn same(a: f64) -> f64 {
    match positive(a) { Some(t) => t, None => a }
}
