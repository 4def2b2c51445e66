// After `mem::swap` of two arrays, the gradient goes to what the array held before.
// Needs: reverse mode, array.local, swap.arrays
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck: d_swapped(x=[1.0, 2.0, 3.0, 4.0])
//@ xfail: wrong-gradient "d_swapped"
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_swapped, Duplicated, Active, Active)]
#[inline(never)]
fn swapped(x: &[f64], a: f64) -> f64 {
    let (mut kept, mut other) = ([x[0], a, x[2], x[3]], [a, a, a, a]);
    std::mem::swap(&mut other, &mut kept);
    kept[2]
}
