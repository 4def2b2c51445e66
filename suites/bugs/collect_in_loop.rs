// The derivative of a loop that replaces a `Vec` never returns, or dies.
// Needs: reverse mode, loop.range, vec.local, vec.replace
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 2
//@ skip-filecheck
//@ xfail: run-failure
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_refilled, Duplicated, Active, Const, Active)]
#[inline(never)]
fn refilled(x: &[f64], a: f64, n: usize) -> f64 {
    let mut all = vec![x[0], a, x[2], x[3]];
    for _ in 0..n {
        all = all.iter().map(|_| a).collect();
    }
    a - all[0]
}

fn main() {
    let (x, n) = std::hint::black_box(([1.0, 2.0, 3.0, 4.0], 1));
    // Sooner than a timeout, which the build would have to fit into as well.
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(d_refilled(&x, &mut [0.0; 4], 1.5, n, 1.0)));
    let Ok(got) = receiver.recv_timeout(std::time::Duration::from_secs(1)) else {
        panic!("it never returns");
    };
    assert_eq!(got, (0.0, 0.0));
}
