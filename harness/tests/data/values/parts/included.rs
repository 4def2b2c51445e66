#[core::autodiff::autodiff_forward(d_included, Dual, Dual)]
fn included(x: f64) -> f64 { x * x }
