//! A little celestial mechanics, differentiated by `std::autodiff`.
#![feature(autodiff)]
#![forbid(unsafe_code)]

pub mod gravity;
pub mod kepler;
