// Methods are differentiated through, with the receiver as a `Const` argument. The attribute is on
// a free function: rustc 1.95 cannot expand it in an inherent impl.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

pub struct Spring {
    stiffness: f64,
}

impl Spring {
    #[inline(never)]
    fn energy(&self, x: f64) -> f64 {
        self.stiffness * x * x
    }
}

#[autodiff_reverse(d_stretch, Const, Active, Active)]
#[no_mangle]
#[inline(never)]
fn stretch(spring: &Spring, length: f64) -> f64 {
    spring.energy(length - 1.0)
}

// CHECK-LABEL: define {{.*}}@diffestretch(
// CHECK: call {{.*}}@diffe{{.*}}Spring{{.*}}energy
// CHECK-LABEL: {{^}}}
// CHECK-LABEL: define {{.*}}@diffe{{.*}}Spring{{.*}}energy
// CHECK-NOT: %"self'
// CHECK-COUNT-3: {{fmul|fadd}} {{.*}}double
// CHECK-LABEL: {{^}}}

fn main() {
    let spring = black_box(Spring { stiffness: 4.0 });
    assert_eq!(d_stretch(&spring, black_box(4.0), 1.0), (36.0, 24.0));
}
