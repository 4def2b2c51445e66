//@ autodiff: Enable
//@ edition: 2021
//@ build-fail
//@ compile-flags: -Cpanic=abort
//@ dont-check-compiler-stderr
// Enzyme cannot see into a foreign function, and must say so. Its message quotes IR, which is
// why there is no snapshot. Without std, fat LTO has far less to merge.
#![feature(autodiff)]
#![crate_type = "staticlib"]
#![no_std]

extern "C" {
    fn sensor_curve(voltage: f64) -> f64;
}

#[core::autodiff::autodiff_reverse(d_reading, Active, Active)]
fn reading(voltage: f64) -> f64 {
    2.0 * unsafe { sensor_curve(voltage) }
}

#[no_mangle]
pub extern "C" fn sensitivity(voltage: f64) -> f64 {
    d_reading(voltage, 1.0).1
}

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

//~? ERROR Enzyme: No reverse pass found for sensor_curve
