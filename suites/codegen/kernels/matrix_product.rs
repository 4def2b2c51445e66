// C = A B for square matrices in rows: three nested loops, with bounds checks, run backwards.
//@ autodiff: Enable
//@ gradcheck: d_multiply(a=[0.5, -1.0, 2.0, 1.5], b=[1.25, 0.75, -0.5, 3.0], c=[0; 4], n=2)
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_multiply, Duplicated, Duplicated, Duplicated, Const)]
#[no_mangle]
#[inline(never)]
fn multiply(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

// CHECK-LABEL: define {{.*}}@diffemultiply(
// CHECK-DAG: getelementptr {{.*}}ptr %"a.0'"
// CHECK-DAG: getelementptr {{.*}}ptr %"b.0'"
// CHECK-DAG: getelementptr {{.*}}ptr %"c.0'"
// CHECK-DAG: fmul fast {{.*}}double
// CHECK-DAG: fmul fast {{.*}}double
// CHECK-LABEL: {{^}}}

fn main() {
    let (a, b) = black_box((&[1.0, 2.0, 3.0, 4.0][..], &[5.0, 6.0, 7.0, 8.0][..]));
    let (mut da, mut db, mut c, mut dc) = ([0.0; 4], [0.0; 4], [0.0; 4], [1.0, 0.0, 0.0, 1.0]);
    d_multiply(a, &mut da, b, &mut db, black_box(&mut c), black_box(&mut dc), black_box(2));
    assert_eq!(c, [19.0, 22.0, 43.0, 50.0]);
    // The seed picks the trace, whose gradients are the transposes.
    assert_eq!((da, db), ([5.0, 7.0, 6.0, 8.0], [1.0, 3.0, 2.0, 4.0]));
}
