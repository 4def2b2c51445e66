use std::autodiff::{autodiff_forward, autodiff_reverse};

/// The distance from the focus, on an ellipse whose semi-major axis is 1.
//@ gradcheck: radius(eccentricity=0..0.6)
#[autodiff_reverse(d_radius, Active, Active, Active)]
pub fn radius(mean_anomaly: f64, eccentricity: f64) -> f64 {
    1.0 - eccentricity * anomaly(mean_anomaly, eccentricity).cos()
}

/// Solves Kepler's equation by Newton's method.
//@ gradcheck: anomaly(eccentricity=0..0.6)
#[autodiff_forward(d_anomaly, Dual, Const, Dual)]
fn anomaly(mean_anomaly: f64, eccentricity: f64) -> f64 {
    let mut angle = mean_anomaly;
    for _ in 0..8 {
        let miss = angle - eccentricity * angle.sin() - mean_anomaly;
        angle -= miss / (1.0 - eccentricity * angle.cos());
    }
    angle
}

/// How fast the eccentric anomaly turns, for a mean motion of 1.
pub fn angular_rate(mean_anomaly: f64, eccentricity: f64) -> f64 {
    d_anomaly(mean_anomaly, 1.0, eccentricity).1
}

#[test]
fn a_circular_orbit_turns_evenly() {
    assert_eq!(angular_rate(0.3, 0.0), 1.0);
}
