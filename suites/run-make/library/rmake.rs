// A derivative reaches into a library that was compiled by itself.
//@ needs-enzyme

use run_make_support::{run_with_args, rust_lib_name, rustc};

fn main() {
    rustc().input("spring.rs").crate_type("rlib").opt().run();
    rustc()
        .input("force.rs")
        .edition("2021")
        .extern_("spring", rust_lib_name("spring"))
        .arg("-Zautodiff=Enable")
        .lto("fat")
        .opt()
        .run();
    run_with_args("force", &["2"]).assert_stdout_equals("(6.0, 6.0)");
}
