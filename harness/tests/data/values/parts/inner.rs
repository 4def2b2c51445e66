pub(super) struct Values {
    all: alloc::vec::Vec<f64>,
}
impl Values {
    pub fn sum(&self) -> f64 {
        self.all[0] * self.all[1]
    }
}
