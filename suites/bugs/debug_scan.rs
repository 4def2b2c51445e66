// In debug, Enzyme finds no shadow for the state of `scan`.
// Needs: reverse mode, debug, iter.scan
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 0
//@ gradcheck
//@ xfail: llvm-fatal "cannot find deal with ptr that isnt arg, under EnzymeLogic::CreateAugmentedPrimal"
//@ xfail: assertion "in invertPointerM, under EnzymeLogic::CreateAugmentedPrimal"
#![feature(autodiff)]

#[std::autodiff::autodiff_reverse(d_running, Duplicated, Active, Active)]
#[inline(never)]
fn running(x: &[f64], a: f64) -> f64 {
    let step = |sum: &mut f64, &t: &f64| {
        *sum += t;
        Some(*sum)
    };
    x.iter().scan(a, step).sum::<f64>();
    x[0]
}
