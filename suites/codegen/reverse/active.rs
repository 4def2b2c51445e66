// The product rule in reverse mode, at every opt level. `Active` gradients are returned.
//@ autodiff: Enable
//@ opt-level: 0 1 2 3
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_product, Active, Active, Active)]
#[no_mangle]
#[inline(never)]
fn product(x: f64, y: f64) -> f64 {
    x * y
}

// CHECK-LABEL: define {{.*}}{ double, double, double } @diffeproduct(
// CHECK: fmul double %x, %y
// O0: fmul fast double %{{.+}}, %y
// O0: fmul fast double %{{.+}}, %x
// CHECK: insertvalue { double, double, double } %{{.+}}, double %{{.+}}, 1
// CHECK: insertvalue { double, double, double } %{{.+}}, double %{{.+}}, 2
// CHECK-LABEL: {{^}}}

fn main() {
    assert_eq!(d_product(black_box(3.0), black_box(4.0), 1.0), (12.0, 4.0, 3.0));
}
