"""Small tests for the real tools, for the harness's own tests to vary."""

LLVM_BODY = """\
declare double @__enzyme_autodiff(...)
declare double @llvm.sin.f64(double)
define double @wave(double %x) {
  %y = call double @llvm.sin.f64(double %x)
  ret double %y
}
define double @slope(double %x) {
  %d = call double (...) @__enzyme_autodiff(double (double)* @wave, double %x)
  ret double %d
}
"""
LLVM = LLVM_BODY + "; CHECK: @llvm.cos.f64\n"
BROKEN_LLVM = LLVM_BODY + "; CHECK: @llvm.tan.f64\n"

RUST_BODY = """\
#![feature(autodiff)]
#[std::autodiff::autodiff_reverse(d_wave, Active, Active)]
#[inline(never)]
fn wave(x: f64) -> f64 { x.sin() }
fn main() { println!("{:?}", d_wave(std::hint::black_box(0.0), 1.0)); }
"""
RUST = "//@ autodiff: Enable\n" + RUST_BODY + "// CHECK: call {{.*}}@llvm.cos.f64\n"

# Needs no Enzyme.
PLAIN_RUST = """\
#![crate_type = "lib"]
#[no_mangle]
pub fn seven() -> u8 { 7 }
// CHECK: @seven
"""

# rustc evaluates this constant for ever.
HANGING_RUST = """\
#![allow(long_running_const_eval)]
const NEVER: u8 = loop {};
fn main() { let _ = NEVER; }
// CHECK: @main
"""
