// Through a function pointer or a `dyn Fn`, forward mode gives the tangent as the value.
// Needs: forward mode, closure.pointer
// Needs: forward mode, closure.dyn, debug
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_either(a=3.0)
//@ xfail: wrong-gradient "d_either, the primal value"
#![feature(autodiff)]

#[std::autodiff::autodiff_forward(d_either, Dual, Dual)]
#[inline(never)]
fn either(a: f64) -> f64 {
    let chosen: fn(f64) -> f64 = if a < 2.0 { |t| t } else { |t| t * t };
    chosen(a)
}
