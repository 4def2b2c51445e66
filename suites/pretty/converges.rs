//@ edition: 2021
// However the attribute is laid out, a second printing changes nothing.
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(
    d_pressure ,
    Active,Active,
        Active
)]
fn pressure(force: f64,
    area: f64) -> f64
{
    force / area
}

fn main() {}
