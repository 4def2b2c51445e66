// `NoPostopt` leaves the derivative as Enzyme wrote it. Otherwise LLVM cleans it up.
//@ revisions: raw optimised
//@ autodiff: Enable
//@[raw] autodiff: NoPostopt
//@[optimised] needs-post-enzyme-opt
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_square, Active, Active)]
#[no_mangle]
#[inline(never)]
fn square(x: f64) -> f64 {
    x * x
}

// CHECK-LABEL: define {{.*}}@diffesquare(
// raw: %"x'de" = alloca double
// raw-COUNT-2: fmul fast double %{{.+}}, %x
// optimised-NOT: alloca
// optimised: {{fadd|fmul}} fast double {{.*}}%x
// optimised-NOT: store
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_square(black_box(3.0), 1.0), (9.0, 6.0));
}
