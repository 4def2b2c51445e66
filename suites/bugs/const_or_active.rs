// Where a `Const` slice is chosen in place of an active one, its values serve as its tangents.
// Needs: forward mode, branch.slice, signature.const_slice
// Needs: forward mode, option.map, signature.const_slice
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_first(x=[1.0], w=[5.0])
//@ xfail: wrong-gradient "d_first"
#![feature(autodiff)]

#[std::autodiff::autodiff_forward(d_first, Dual, Const, Dual)]
#[inline(never)]
fn first(x: &[f64], w: &[f64]) -> f64 {
    (if x[0] > 0.0 { w } else { x })[0]
}
