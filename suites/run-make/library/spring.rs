pub fn energy(stretch: f64) -> f64 {
    1.5 * stretch * stretch
}
