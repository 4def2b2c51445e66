//! A module that ends in a comment.
mod inner;
#[core::autodiff::autodiff_reverse(d_outer, Duplicated, Active)]
fn outer(x: &inner::Values) -> f64 { x.sum() } // with no line end