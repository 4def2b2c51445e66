// Two rounds of a filtered sum and a recursive update in place lose part of the gradient.
// Needs: reverse mode, array.local, iter.filter, recursion.in_place
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 2
//@ gradcheck: d_rounds(x=[1.0, 2.0, 3.0, 4.0], a=1.5)
//@ xfail: wrong-gradient "d_rounds"
#![feature(autodiff)]

fn shift(all: &mut [f64], new: f64) {
    if let [first, rest @ ..] = all {
        shift(rest, *first);
        *first = new;
    }
}

#[std::autodiff::autodiff_reverse(d_rounds, Duplicated, Active, Active)]
#[inline(never)]
fn rounds(x: &[f64], a: f64) -> f64 {
    let mut all = [x[0], a, x[2], x[3]];
    let large = all.iter().filter(|&&t| t > a).sum();
    shift(&mut all, large);
    let large = all.iter().filter(|&&t| t > a).sum();
    shift(&mut all, large);
    all[0]
}
