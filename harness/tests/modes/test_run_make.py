"""Recipes on real rustc: each failure is that of the step that caused it."""

import json

import pytest

from harness.tests.support.project import Project

FILES = {
    "hello.rs": 'fn main() { println!("hello {}", std::env::var("WHO").unwrap_or_default()); }',
    "aborts.rs": "fn main() { std::process::abort() }",
    "broken.rs": "fn main() { let _: u8 = (); }",
    "opaque.rs": """#![feature(autodiff)]
        extern "C" { fn elsewhere(x: f64) -> f64; }
        #[std::autodiff::autodiff_reverse(d, Active, Active)]
        fn f(x: f64) -> f64 { unsafe { elsewhere(x) } }
        fn main() { std::hint::black_box(d(std::hint::black_box(1.0), 1.0)); }""",
    "sub/hello.check": "CHECK: hello you\r\nOTHER: goodbye\r\n",
}
FILECHECK = 'llvm_filecheck().patterns("sub/hello.check")'
# For each recipe: its verdict or its failure's kind, its body, and a part of what is said of it.
RECIPES = {
    "passes": (
        "pass",
        f"""
        rustc().input("hello.rs").output("greet").run();
        let said = cmd(path("greet")).env("WHO", "you").run().stdout();
        {FILECHECK}.stdin_buf(&said).run();
        {FILECHECK}.check_prefix("OTHER").stdin_buf(&said).run_fail().assert_exit_code(1);
        rustc().input("broken.rs").run_fail().assert_stderr_contains("E0308");
        rfs::write("hello.rs", "");
        assert!(std::process::Command::new(rustc_path()).arg("-V").status().unwrap().success());
        """,
        "",
    ),
    "rustc fails": ("compile-error", 'rustc().input("broken.rs").run();', "step 1, rustc: "),
    "enzyme fails": (
        "enzyme-error",
        'rustc().input("opaque.rs").arg("-Zautodiff=Enable").lto("fat").emit("llvm-ir").run();',
        "elsewhere",
    ),
    "mismatch": (
        "check-mismatch",
        f'cmd("true").run();\n{FILECHECK}.stdin_buf("hi").run();',
        '"line": 4',
    ),
    "dies": ("run-failure", 'rustc().input("aborts.rs").run(); run("aborts");', "step 2, aborts"),
    "was to fail": ("unexpected-success", 'cmd("true").run_fail();', "step 1, true"),
    "asserts": (
        "run-failure",
        'cmd("echo").arg("a").run().assert_stdout_contains("b");',
        "after step 1, echo: rmake.rs panicked: the text lacks",
    ),
    "never run": ("run-failure", 'rustc().input("broken.rs");', "rustc was set up, but never run"),
    "no patterns": (
        "bad-test",
        'llvm_filecheck().patterns("gone").run();',
        "step 1, FileCheck: gone: cannot read",
    ),
    "no tool": ("toolchain", 'cmd("no-such-tool").run_fail();', "`no-such-tool` is missing"),
    "needs a function": (
        "skip",
        "run_make_support::llvm_ar(); rfs::symlink_dir();",
        "`symlink_dir`",
    ),
    "needs a method": ("skip", "rustc().profile_use(0);", "`profile_use`"),
    "mistyped": ("compile-error", "let _: u8 = ();", "rmake.rs does not compile"),
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("rmake") / "señal test")
    for name, (_, body, _) in RECIPES.items():
        recipe = f"use run_make_support::*;\nfn main() {{\n{body}\n}}\n"
        for file, text in {**FILES, "rmake.rs": recipe}.items():
            project.write(f"{name}/{file}", text.encode())
    ran = project.run()
    assert (project.root / "passes/hello.rs").read_text() == FILES["hello.rs"]
    assert len(ran.tests) == len(RECIPES) and "passed over" not in ran.text
    return ran


@pytest.mark.parametrize("name", RECIPES)
def test_verdict(ran, name):
    outcome, _, says = RECIPES[name]
    said = json.dumps(ran.tests[f"{name}/rmake.rs"])
    assert ran.kinds[f"{name}/rmake.rs"] == outcome, said
    assert says in said
