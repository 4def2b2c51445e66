//@ edition: 2021
//@ compile-flags: -Zautodiff=Enable
#![feature(autodiff)]
mod dense {
    pub struct Matrix<T> {
        rows: usize,
        cols: usize,
        data: Vec<T>,
    }
    impl<T: Copy> Matrix<T> {
        pub fn filled(rows: usize, cols: usize, v: T) -> Self {
            Self { rows, cols, data: vec![v; rows * cols] }
        }
        pub fn square(n: usize, v: T) -> Option<Self> {
            (n > 0 && n < 9).then(|| Self::filled(n, n, v))
        }
    }
    impl Matrix<f64> {
        #[inline(never)]
        pub fn norm(&self) -> f64 {
            (0..self.rows * self.cols).map(|i| self.data[i].powi(2)).sum()
        }
    }
}
mod plane {
    #[non_exhaustive]
    pub struct Point {
        pub x: f64,
        pub y: f64,
    }
    #[non_exhaustive]
    #[derive(Clone, Copy)]
    pub enum Norm {
        One,
        Two,
    }
    #[std::autodiff::autodiff_reverse(d_leak, Active, Active)]
    fn leak(x: f64) -> f64 {
        x * x
    }
}
pub use dense::Matrix;
pub mod prelude {
    pub use crate::plane::*;
}
