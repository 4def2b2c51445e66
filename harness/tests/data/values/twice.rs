//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]
#[path = "parts"]
mod single {
    type Real = f32;
    #[path = "kernel.rs"]
    mod kernel;
}
#[path = "parts"]
mod double {
    type Real = f64;
    #[path = "kernel.rs"]
    mod kernel;
}
