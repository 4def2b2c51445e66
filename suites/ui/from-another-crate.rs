//@ autodiff: Enable
//@ edition: 2021
//@ run-pass
//@ aux-crate: springs=springs.rs
// Enzyme does not run on a library: its derivative is made when a program links it.

fn main() {
    let stretch = std::hint::black_box(3.0);
    assert_eq!(springs::d_energy(4.0, stretch, 1.0), (18.0, 12.0));
}
