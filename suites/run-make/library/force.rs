#![feature(autodiff)]

#[std::autodiff::autodiff_forward(d_energy, Dual, Dual)]
#[inline(never)]
fn energy(stretch: f64) -> f64 {
    spring::energy(stretch)
}

fn main() {
    let stretch = std::env::args().nth(1).unwrap().parse().unwrap();
    println!("{:?}", d_energy(stretch, 1.0));
}
