// A batch in reverse mode, through a function pointer in a recursion, is IR that does not verify.
// Needs: reverse mode, closure.pointer, recursion.in_place, signature.width
//@ edition: 2021
//@ autodiff: Enable
//@ opt-level: 2
//@ gradcheck
//@ xfail: llvm-fatal "function failed verification" if enzyme-ad>=0.0.14
#![feature(autodiff)]

fn shift(all: &mut [f64], new: f64) {
    if let [first, rest @ ..] = all {
        let old = *first;
        shift(rest, old);
        let chosen: fn(f64) -> f64 = if old > 1.1 { |t| t } else { |t| t * t };
        *first = chosen(new);
    }
}

#[std::autodiff::autodiff_reverse(d_start, 4, Duplicated, Const, Active)]
#[inline(never)]
fn start(x: &mut [f64], a: f64) -> f64 {
    shift(x, a);
    a
}
