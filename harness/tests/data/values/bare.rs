//@ autodiff: Enable
//@ gradcheck
//@ compile-flags: -Cpanic=abort
#![feature(autodiff)]
#![no_std]
#![no_main]
#[panic_handler]
fn p(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
#[core::autodiff::autodiff_reverse(d, Duplicated, Active)]
fn f(x: &[f64]) -> f64 {
    x[0] * x[1]
}
#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    0
}
