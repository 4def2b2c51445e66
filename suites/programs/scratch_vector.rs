// The derivative allocates, so it reaches into std. Only the whole program can be differentiated.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_smoothed, Duplicated, Active)]
fn smoothed(x: &[f64]) -> f64 {
    let mut means = vec![0.0; x.len()];
    for i in 1..x.len() {
        means[i] = 0.5 * (means[i - 1] + x[i].sin());
    }
    means.iter().map(|mean| mean * mean).sum()
}
