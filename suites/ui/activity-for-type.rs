//@ autodiff: Enable
//@ edition: 2021
// A shadow needs memory to point at, so `Duplicated` is for references and pointers.
#![feature(autodiff)]
use std::autodiff::autodiff_reverse;

#[autodiff_reverse(d_by_value, Duplicated, Active)]
fn by_value(mass: f64) -> f64 { mass } //~ ERROR Duplicated can not be used for this type

#[autodiff_reverse(d_by_array, DuplicatedOnly, Active)]
fn by_array(mass: [f64; 2]) -> f64 { mass[0] } //~ ERROR DuplicatedOnly can not be used for this type

#[autodiff_reverse(d_by_pointer, Duplicated, Active)]
fn by_pointer(mass: *const f64) -> f64 { unsafe { *mass } }

fn main() {}
