// A trait declares the derivative, an impl generates it, and a caller reaches it through `dyn`.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

trait Potential {
    fn at(&self, r: f64) -> f64;
    fn slope(&self, r: f64, seed: f64) -> (f64, f64);
}

struct Coulomb {
    charge: f64,
}

impl Potential for Coulomb {
    #[autodiff_reverse(slope, Const, Active, Active)]
    #[inline(never)]
    fn at(&self, r: f64) -> f64 {
        self.charge / r
    }
}

// CHECK-LABEL: define {{.*}}{ double, double } @diffe{{.*}}Coulomb{{.*}}Potential
// CHECK-DAG: fneg fast double
// CHECK-DAG: fdiv {{.*}}double
// CHECK-LABEL: {{^}}}

fn main() {
    let field: &dyn Potential = black_box(&Coulomb { charge: 8.0 });
    assert_eq!(field.at(2.0), 4.0);
    assert_eq!(field.slope(2.0, 1.0), (4.0, -2.0));
}
