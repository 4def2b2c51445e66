// The squared output of a 3-to-2 dense layer in f32, by its weights and biases.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;
use std::hint::black_box;

#[autodiff_reverse(d_loss, Duplicated, Duplicated, Const, Active)]
#[no_mangle]
#[inline(never)]
fn loss(weights: &[f32; 6], biases: &[f32; 2], input: &[f32; 3]) -> f32 {
    let mut total = 0.0;
    for row in 0..2 {
        let mut sum = biases[row];
        for column in 0..3 {
            sum += weights[3 * row + column] * input[column];
        }
        let output = 1.0 / (1.0 + (-sum).exp());
        total += output * output;
    }
    total
}

// CHECK-LABEL: define {{.*}}@diffeloss(
// CHECK-NOT: %"input'"
// CHECK-DAG: getelementptr {{.*}}ptr %"weights'"
// CHECK-DAG: getelementptr {{.*}}ptr %"biases'"
// CHECK-DAG: fdiv fast {{.*}}float
// CHECK-LABEL: {{^}}}

fn main() {
    // Both sums are zero, where the logistic function is 1/2 and its slope 1/4.
    let (weights, biases) = black_box((&[1.0, 1.0, -1.0, 2.0, 0.0, -1.0], &[0.0, 1.0]));
    let (mut d_weights, mut d_biases) = ([0.0; 6], [0.0; 2]);
    let input = black_box(&[1.0, 2.0, 3.0]);
    assert_eq!(d_loss(weights, &mut d_weights, biases, &mut d_biases, input, 1.0), 0.5);
    assert_eq!((d_weights, d_biases), ([0.25, 0.5, 0.75, 0.25, 0.5, 0.75], [0.25, 0.25]));
}
