// With NoTT, rustc describes no types to Enzyme, which must then work them out by itself.
//@ needs-enzyme

use run_make_support::{llvm_filecheck, rfs, rustc};

fn main() {
    rustc().input("norm.rs").arg("-Zautodiff=Enable,NoTT").lto("fat").opt().emit("llvm-ir").run();
    llvm_filecheck()
        .patterns("norm.check")
        .arg(r#"--implicit-check-not="enzyme_type"="#)
        .stdin_buf(rfs::read("norm.ll"))
        .run();

    // NoTT is no way to turn autodiff on.
    rustc().input("norm.rs").arg("-Zautodiff=NoTT").lto("fat").run_fail().assert_stderr_contains("autodiff=Enable");
}
