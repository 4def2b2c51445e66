//@ autodiff: Enable
//@ edition: 2021
//@ revisions: few many
// There is one activity for each argument, and one for a result.
#![feature(autodiff)]
use std::autodiff::autodiff_reverse;

#[cfg_attr(few, autodiff_reverse(d_work, Active, Active))]
//[few]~^ ERROR expected 3 activities, but found 2
#[cfg_attr(many, autodiff_reverse(d_work, Active, Active, Active, Active))]
//[many]~^ ERROR expected 3 activities, but found 4
fn work(force: f64, distance: f64) -> f64 {
    force * distance
}

fn main() {}
