//@ autodiff: Enable
//@ edition: 2021
//@ proc-macro: derive_it.rs
//@ gradcheck
#![feature(autodiff)]
#[derive_it::gradient]
fn f(x: f64) -> f64 {
    x * x
}
