//@ autodiff: Enable
//@ edition: 2021
// Only a function can be differentiated.
#![feature(autodiff)]
use std::autodiff::autodiff_forward;

#[autodiff_forward(d_spring, Dual)]
struct Spring(f64); //~ ERROR autodiff must be applied to function

#[autodiff_forward(d_gravity, Dual)]
const GRAVITY: f64 = 9.81; //~ ERROR autodiff must be applied to function

fn main() {}
