"""Where a stale check is said to have been meant, in what rustc really emits."""

import re

TEST = """\
//@ autodiff: Enable
//@ opt-level: 3
//@ revisions: define call product
#![feature(autodiff)]
#[std::autodiff::autodiff_reverse(d_square, Duplicated, Active)]
#[inline(never)]
fn square(x: &f64) -> f64 { x * x }
// define: define internal fastcc void @diffe(ptr noalias noundef nonnull readonly align 8 %x)
// call: call fastcc void @diffe(ptr noalias noundef readonly align 8 dereferenceable(8) %x)
// product: %1 = fmul fast float %x, %x
fn main() {
    let mut dx = 0.0;
    assert_eq!(d_square(std::hint::black_box(&3.0), &mut dx, 1.0), 9.0);
}
"""


def test_the_likeliest_match_is_never_in_rust_s_library(project):
    project.write("codegen/stale.rs", TEST)
    meant = {}
    for name, test in project.run().tests.items():
        (ir,) = (e["text"] for e in test["failure"]["evidence"] if e["title"] == "nearest IR")
        meant[name.partition("#")[2]] = re.search(r"(.*)\n *\^ the likeliest", ir)[1]
    assert re.search("d_square|diffe", meant["define"])
    assert re.search("d_square|diffe", meant["call"])
    assert "fmul" in meant["product"]
