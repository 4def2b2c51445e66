use super::Real;
#[std::autodiff::autodiff_reverse(d, Active, Active)]
fn f(x: Real) -> Real {
    x * x
}
