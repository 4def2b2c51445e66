use std::autodiff::autodiff_reverse;

pub struct Body {
    pub mass: f64,
    pub position: [f64; 3],
}

pub struct Cluster {
    pub bodies: Vec<Body>,
}

/// The potential energy. Its gradient by a body's position is minus the force on that body.
#[autodiff_reverse(d_energy, Duplicated, Const, Active)]
pub fn energy(cluster: &Cluster, softening: f64) -> f64 {
    let mut total = 0.0;
    for i in 0..cluster.bodies.len() {
        for j in 0..i {
            let (a, b) = (&cluster.bodies[i], &cluster.bodies[j]);
            let mut squared = softening * softening;
            for axis in 0..3 {
                squared += (a.position[axis] - b.position[axis]).powi(2);
            }
            total -= a.mass * b.mass / squared.sqrt();
        }
    }
    total
}
