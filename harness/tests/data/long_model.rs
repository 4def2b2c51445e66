//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 3
//@ gradcheck
#![feature(autodiff)]

use std::autodiff::autodiff_reverse;

const GRAVITY: f64 = 9.81;

struct Spring { rest: f64, stiffness: f64 }

impl Spring {
    fn energy(&self, length: f64) -> f64 {
        let stretch = length - self.rest;
        0.5 * self.stiffness * stretch * stretch
    }
}

fn soft(t: f64) -> f64 {
    (1.0 + t * t).sqrt()
}

#[autodiff_reverse(d_model, Duplicated, Active, Active, Const, Active)]
#[inline(never)]
fn model(x: &[f64], mass: f64, drag: f64, n: usize) -> f64 {
    let spring = Spring { rest: 0.4, stiffness: 3.0 };
    let mut total = 0.0;
    // the chain
    for i in 1..x.len() {
        let gap = x[i] - x[i - 1];
        total += spring.energy(soft(gap));
    }
    let height = x[0] * 0.25 + x[1] * 0.75;
    let potential = mass * GRAVITY * height;
    total += potential;
    let mut velocity = 0.1 * x[2];
    let mut position = x[1];
    for step in 0..3 {
        let force = -drag * velocity - position.sin();
        velocity += 0.01 * force;
        position += 0.01 * velocity + step as f64 * 1e-3;
    }
    let kinetic = 0.5 * mass * velocity * velocity;
    if kinetic > 100.0 {
        total += kinetic.ln();
    } else {
        total += kinetic;
    }
    let wave = (position * 3.0).cos() * (-drag * drag).exp();
    let mut window = [x[0], x[1], x[2], x[3]];
    window[..n].fill(0.0);
    let tail = window[0] + window[1] + window[2] + window[3];
    let blend = 0.3 * wave + 0.7 * tail;
    total += blend * soft(mass);
    let mut norm = 0.0;
    for value in x.iter() {
        norm += value * value;
    }
    let scale = 1.0 / (1.0 + norm);
    let penalty = if drag < 0.0 { drag * drag } else { 0.5 * drag };
    let mixed = penalty * scale + (mass * 0.1).sin();
    let mut series = 0.0;
    let mut term = 1.0;
    let mut k = 1;
    while k < 4 {
        term *= scale / k as f64;
        series += term;
        k += 1;
    }
    total += series * mixed;
    let a = soft(total * 0.01);
    let b = (a + 2.0).ln();
    let c = b * b - a;
    let d = c.abs() + 1.0;
    let e = d.powi(2) * 0.001;
    let pair = (e, total);
    let out = pair.0 + pair.1;
    let damped = out / (1.0 + 0.01 * drag * drag);
    let shifted = damped + 0.125 * x[0];
    shifted * 1.5 + penalty
}

fn main() {}
