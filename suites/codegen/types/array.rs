// Each element's gradient goes to the same offset in the shadow, and an unused one is left alone.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_ends, Duplicated, Active)]
#[no_mangle]
#[inline(never)]
fn ends(x: &[f64; 3]) -> f64 {
    x[0] * x[2]
}

// CHECK-LABEL: define {{.*}}@diffeends(
// CHECK: [[LAST:%.+]] = getelementptr {{.*}}ptr %"x'", i64 16
// CHECK-DAG: store double %{{.+}}, ptr [[LAST]]
// CHECK-DAG: store double %{{.+}}, ptr %"x'"
// CHECK-LABEL: {{^}}}

fn main() {
    let mut dx = black_box([1.0; 3]);
    assert_eq!(d_ends(black_box(&[2.0, 3.0, 5.0]), &mut dx, 1.0), 10.0);
    assert_eq!(dx, [6.0, 1.0, 3.0]);
}
