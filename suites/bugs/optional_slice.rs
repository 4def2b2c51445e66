// An `Option<&[f64]>` is passed as two scalars. rustc hands Enzyme the second in an array.
//@ autodiff: Enable
//@ gradcheck
//@ xfail: enzyme-error "Cannot cast __enzyme_autodiff primal argument"
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_scaled, Active, Const, Active)]
fn scaled(x: f64, weights: Option<&[f64]>) -> f64 {
    x * x * weights.map_or(1.0, |all| all.len() as f64)
}
