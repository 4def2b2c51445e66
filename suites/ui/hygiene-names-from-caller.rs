//@ autodiff: Enable
//@ edition: 2021
//@ check-pass
// A macro may take both names from its caller, who can then call the derivative.
#![feature(autodiff)]

macro_rules! scaled {
    ($name:ident, $derivative:ident, $factor:expr) => {
        #[std::autodiff::autodiff_reverse($derivative, Active, Active)]
        fn $name(amount: f64) -> f64 {
            $factor * amount
        }
    };
}

scaled!(metres, d_metres, 0.3048);
scaled!(litres, d_litres, 3.785);

fn main() {
    let _: [(f64, f64); 2] = [d_metres(1.0, 1.0), d_litres(1.0, 1.0)];
}
