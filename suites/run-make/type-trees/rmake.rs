// Without NoTT, rustc tells Enzyme that the array holds doubles.
//@ needs-enzyme
//@ needs-type-trees

use run_make_support::{assert_contains, rfs, rustc};

fn main() {
    rustc().input("norm.rs").arg("-Zautodiff=Enable").lto("fat").emit("llvm-ir").run();
    let ir = rfs::read_to_string("norm.ll");
    let heading = ir.lines().find(|line| line.starts_with("define") && line.contains("@norm("));
    assert_contains(heading.expect("`norm` is not in the IR"), "]:Float@double}");
}
