"""Cargo packages of many shapes, on real Cargo, rustc and Enzyme."""

import json
import time

import pytest

from harness.base.errors import Exit
from harness.tests.support.packages import FEATURE, listing, manifest, right, states, write, wrong
from harness.tests.support.project import Project

BUILD_SCRIPT = """
fn main() {
    let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
    std::fs::copy("kernel.in", out.join("kernel.rs")).unwrap();
    println!("cargo::rerun-if-changed=kernel.in");
    println!("cargo::rustc-check-cfg=cfg(scripted)");
    println!("cargo::rustc-cfg=scripted");
    println!("cargo::rustc-env=FROM_SCRIPT=abc");
}
"""
STAMP = """
#[proc_macro]
pub fn stamp(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    "#[std::autodiff::autodiff_reverse(d_stamped, Active, Active)]
     fn stamped(x: f64) -> f64 { x * x }".parse().unwrap()
}
"""
BY_VALUE = """
#[std::autodiff::autodiff_reverse(d_area, Active, Active)]
#[inline(never)]
fn area(sides: [f64; 4]) -> f64 { sides[0] * sides[1] }
#[no_mangle]
pub extern "C" fn exported(sides: &[f64; 4]) -> f64 { d_area(*sides, 1.0).0 }
"""
PATTERN = """
#[std::autodiff::autodiff_reverse(d_second, Const, Active, Active)]
fn second(_: f64, x: f64) -> f64 { x }
"""
CALLBACK = """
#[std::autodiff::autodiff_reverse(d_through, Const, Active, Active)]
fn through(g: fn(f64) -> f64, x: f64) -> f64 { g(x) }
"""
DISGUISED = """
use std::autodiff::autodiff_reverse as reverse;
macro_rules! kernel {
    ($d:ident, $f:ident) => { #[reverse($d, Active, Active)] fn $f(x: f64) -> f64 { x * x } };
}
macro_rules! kernels { () => { kernel!(d_made, made); }; }
#[cfg(feature = "b")] kernels!();
#[cfg_attr(feature = "c", reverse(d_renamed, Active, Active))]
fn renamed(x: f64) -> f64 { x.sin() }
//@ gradcheck: foreign(x=1..2)
#[cfg_attr(windows, reverse(d_foreign, Active, Active))]
fn foreign(x: f64) -> f64 { x.ln() }
"""
IN_MACROS = """
macro_rules! under_a { ($($i:item)*) => { $(#[cfg(feature = "a")] $i)* } }
macro_rules! as_is { ($($i:item)*) => { $($i)* } }
under_a! {
    #[::std::autodiff::autodiff_reverse(d_handed, Active, Active)] fn f(x: f64) -> f64 { x * x }
}
as_is! {
    #[cfg(feature = "b")] mod m;
    #[cfg(feature = "clash")] ::std::compile_error!("no");
    #[cfg(windows)]
    #[::std::autodiff::autodiff_reverse(d_never, Active, Active)] fn g(x: f64) -> f64 { x }
}
"""
GATED = {
    "Cargo.toml": manifest(
        "gated", '[features]\ndefault = ["a"]\na = []\nb = []\nc = []\nunused = []'
    ),
    "src/lib.rs": FEATURE
    + '#[cfg(feature = "unused")] compile_error!("needless");\n'
    + '#[cfg(all(feature = "b", feature = "c"))] mod both;\n'
    + right("by_default", under='feature = "a"')
    + right("without", under='not(feature = "a")')
    + right("elsewhere", under="windows")
    + f"#[cfg(test)] mod tests {{ {right('tested')} }}",
    "src/both.rs": "//@ gradcheck: d_paired points=200\n" + right("paired"),
}
PACKAGES = {
    "lib and bin": {
        "Cargo.toml": manifest("both", '[lib]\ncrate-type = ["rlib", "cdylib"]', "2024"),
        "src/lib.rs": f"{FEATURE}#![forbid(unsafe_code)]\n#![deny(warnings)]\npub mod ui;\n",
        "src/ui/mod.rs": ("\ufeff" + right("inner", "x.ln()")).replace("\n", "\r\n").encode(),
        "src/main.rs": f"{FEATURE}//@ gradcheck: ui::d_inner(x=1..2) points=200\n//@author none\n"
        + right("own", "both::ui::inner(x * x + 1.0)")
        + "fn main() {}",
    },
    "generated": {
        "Cargo.toml": manifest("generated", '[profile.release]\npanic = "abort"\nlto = "thin"'),
        ".cargo/config.toml": '[build]\nrustflags = ["--cfg", "configured"]\n[env]\nSET = "ab"\n',
        "build.rs": BUILD_SCRIPT,
        "kernel.in": right("included"),
        "src/main.rs": FEATURE
        + 'include!(concat!(env!("OUT_DIR"), "/kernel.rs"));\n'
        + right("scripted", 'x * env!("FROM_SCRIPT").len() as f64', "scripted")
        + right("configured", 'x * env!("SET").len() as f64', "configured")
        + "fn main() {}",
    },
    "bare metal": {
        "Cargo.toml": manifest("metal"),
        "src/lib.rs": f"#![no_std]\n{FEATURE}" + right("cube", "x * x * x").replace("std", "core"),
        "examples/demo.rs": FEATURE + right("shown") + "fn main() {}",
        "tests/broken.rs": "it has no derivative, and so is never built",
    },
    "virtual": {
        "Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["shapes", "top-level", "stamp"]\n',
        "shapes/Cargo.toml": manifest("shapes"),
        "shapes/src/lib.rs": "pub struct Line { pub points: Vec<f64> }\n"
        "#[inline(never)] pub fn square(x: f64) -> f64 { x * x }\n",
        "stamp/Cargo.toml": manifest("stamp", "[lib]\nproc-macro = true"),
        "stamp/src/lib.rs": STAMP,
        "top-level/Cargo.toml": manifest(
            "top-level",
            '[dependencies]\nforms = { path = "../shapes", package = "shapes" }\n'
            'stamp = { path = "../stamp" }',
        ),
        "top-level/src/lib.rs": FEATURE + "stamp::stamp!();\n"
        "#[std::autodiff::autodiff_reverse(d_norm, Duplicated, Active)]\n"
        "fn norm(line: &forms::Line) -> f64 {\n"
        "    line.points.iter().map(|&x| forms::square(x)).sum()\n}\n",
    },
    "gated": GATED,
    "disguised": {
        "Cargo.toml": manifest("a", '[features]\nb = []\nc = []\n[workspace]\nmembers = ["side"]'),
        "src/lib.rs": FEATURE + DISGUISED,
        "side/Cargo.toml": manifest("side"),
        "side/src/lib.rs": FEATURE + right("aside"),
    },
    "in macros": {
        "Cargo.toml": manifest("help", "[features]\na = []\nb = []\nclash = []"),
        "src/lib.rs": f"#![no_implicit_prelude]\n{FEATURE}{IN_MACROS}",
        "src/m.rs": right("filed").replace("#[std", "#[::std"),
        "src/unused.rs": right("unused"),
    },
    "stale program": {
        "Cargo.toml": manifest("a"),
        "src/lib.rs": FEATURE + right("good") + CALLBACK,
        "src/main.rs": f"{FEATURE}use a::gone;\nmod m {{ {right('lost')} }}\nfn main() {{}}",
    },
    "broken lock": {"Cargo.toml": manifest("a"), "Cargo.lock": "[", "src/lib.rs": ""},
    "faulty": {
        "Cargo.toml": manifest("faulty"),
        "src/lib.rs": FEATURE + "mod deep;\n" + right("good") + BY_VALUE,
        "src/deep.rs": "//\n\n" + wrong("bad"),
    },
    "unexpanded": {"Cargo.toml": manifest("a"), "src/lib.rs": FEATURE + right("good") + PATTERN},
    "pinned": {
        "Cargo.toml": '#@ xfail: wrong-gradient "tool::d_bad"\n' + manifest("a"),
        "src/lib.rs": "",
        "src/bin/tool.rs": FEATURE + wrong("bad") + "fn main() {}",
    },
    "empty": {"Cargo.toml": manifest("a"), "src/lib.rs": "pub fn f() {}"},
    "broken manifest": {"Cargo.toml": '[package]\nname = "a"\nversion = \n', "src/lib.rs": ""},
    "lost dependency": {
        "Cargo.toml": manifest("a", '[dependencies]\ngone = { path = "../gone" }'),
        "src/lib.rs": "",
    },
    "mistyped": {
        "Cargo.toml": manifest("a"),
        "src/lib.rs": FEATURE + "mod m;",
        "src/m.rs": "//\n" + right("f", "true"),
    },
    "failing script": {
        "Cargo.toml": manifest("a"),
        "build.rs": 'fn main() { panic!("no BLAS here") }',
        "src/lib.rs": FEATURE + right("f"),
    },
    "misnamed": {
        "Cargo.toml": manifest("a"),
        "src/lib.rs": FEATURE + "mod m;",
        "src/m.rs": "//\n//@ gradcheck: d_wav(x=1)\n" + right("wave"),
    },
    "wrong argument": {
        "Cargo.toml": manifest("a"),
        "src/lib.rs": FEATURE + "mod m;",
        "src/m.rs": "//\n\n//@ gradcheck: d_wave(y=1)\n" + right("wave"),
    },
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("packages") / "señal test")
    manifests = [write(project, f"all/{name}", files) for name, files in PACKAGES.items()]
    # Cargo follows the link, and the harness does not.
    (project.root / "all/gated").rename(project.root / "all/.gated")
    (project.root / "all/gated").symlink_to(".gated")
    before = listing(project.root / "all")
    ran = project.run(*manifests)
    assert listing(project.root / "all") == before
    return ran


@pytest.mark.parametrize(
    ("package", "names"),
    [
        ("lib and bin", {"ui::d_inner", "main::d_own"}),
        ("generated", {"d_included", "d_scripted", "d_configured"}),
        ("bare metal", {"d_cube", "demo::d_shown"}),
        ("virtual", {"top_level::d_norm", "top_level::d_stamped"}),
        ("gated", {"d_by_default", "d_without", "both::d_paired", "tests::d_tested"}),
        ("disguised", {"d_made", "d_renamed"}),
        ("in macros", {"d_handed", "m::d_filed"}),
    ],
)
def test_every_derivative_is_found_and_checked(ran, package, names):
    result = ran.tests[f"{package}/Cargo.toml"]
    assert (result["verdict"], states(result)) == ("pass", dict.fromkeys(names, "passed")), result


def test_a_directive_reaches_its_derivative_from_any_file(ran):
    for package, name in (("lib and bin", "ui::d_inner"), ("gated", "both::d_paired")):
        found = ran.tests[f"{package}/Cargo.toml"]["derivatives"]
        assert [one["points"] >= 200 for one in found if one["name"] == name] == [True]


def test_what_no_build_can_hold_is_named(ran):
    notes = ran.tests["gated/Cargo.toml"]["notes"]
    assert "not compiled under these settings: d_elsewhere" in notes
    assert ran.tests["in macros/Cargo.toml"]["notes"][-1].endswith("macros/src/unused.rs, d_never")
    assert "check them with --package side" in ran.tests["disguised/Cargo.toml"]["notes"][-1]


def test_a_program_that_does_not_compile_hides_no_verdict_on_the_library(ran):
    result = ran.tests["stale program/Cargo.toml"]
    assert "src/main.rs:2: unresolved import" in result["failure"]["summary"]
    assert {one["name"]: (one["state"], one["line"]) for one in result["derivatives"]} == {
        "d_good": ("passed", 2),
        "d_through": ("unchecked", 5),
        "main::m::d_lost": ("unchecked", None),
    }


def test_a_crash_hides_no_other_verdict(ran):
    faulty = ran.tests["faulty/Cargo.toml"]
    assert states(faulty) == {"d_good": "passed", "d_area": "failed", "deep::d_bad": "failed"}
    assert "all/faulty/src/deep.rs:3" in ran.out
    assert states(ran.tests["unexpanded/Cargo.toml"]) == {"d_good": "passed", "d_second": "failed"}


def test_a_known_failure_is_pinned_in_the_manifest(ran):
    assert ran.verdicts["pinned/Cargo.toml"] == "xfail"


@pytest.mark.parametrize(
    ("package", "kind", "says"),
    [
        ("broken manifest", "bad-test", "all/broken manifest/Cargo.toml:3: string values must be"),
        ("lost dependency", "bad-test", "lost dependency/Cargo.toml: failed to get `gone`"),
        ("broken lock", "bad-test", "all/broken lock/Cargo.lock"),
        ("mistyped", "compile-error", "all/mistyped/src/m.rs:3: mismatched types"),
        ("failing script", "compile-error", "no BLAS here"),
        ("misnamed", "bad-test", "src/m.rs:2: `gradcheck`: no derivative is called `d_wav`; did"),
        ("wrong argument", "bad-test", "all/wrong argument/src/m.rs:3: `gradcheck`"),
    ],
)
def test_a_fault_in_the_package_names_its_file(ran, package, kind, says):
    failure = ran.tests[f"{package}/Cargo.toml"]["failure"]
    assert failure["kind"] == kind and says in json.dumps(failure), failure


def test_a_bare_run_with_no_derivative_exits_4(project):
    write(project, ".", PACKAGES["empty"])
    ran = project.run()
    assert (ran.status, ran.only["reason"]) == (Exit.NO_TEST_RAN, "the package has no derivative")
    assert "name ../Cargo.toml" in Project(project.root / "src").run().err


def test_feature_flags_are_obeyed_to_the_letter(project):
    lib = GATED["src/lib.rs"].partition("#[cfg(test)]")[0]
    write(project, ".", {**GATED, "src/lib.rs": lib})
    ran = project.run("--no-default-features", "--features", "b", "--features=c")
    assert states(ran.only) == {"d_without": "passed", "both::d_paired": "passed"}
    assert "needless" in project.run("--all-features").only["failure"]["summary"]
    assert "does not contain this feature: z" in project.run("--features=z").out


def test_package_profile_and_rustflags_come_from_cargo(project):
    for name in "ab":
        lib = FEATURE + right(name, under="all(flagged, debug_assertions)")
        write(project, name, {"Cargo.toml": manifest(name), "src/lib.rs": lib})
    project.write("Cargo.toml", '[workspace]\nresolver = "2"\nmembers = ["a", "b"]\n')
    ran = project.run("--package=b", "--profile=dev", env={"RUSTFLAGS": "--cfg flagged"})
    assert states(ran.only) == {"b::d_b": "passed"}


def test_a_pass_is_cached_until_anything_that_cargo_reads_changes(project, own_cache):
    script = BUILD_SCRIPT.replace("fn main() {", 'fn main() { let _ = option_env!("KNOB");')
    files = {**PACKAGES["generated"], "build.rs": script}
    path = write(project, "package", files)
    time.sleep(0.05)  # what has only just been written is not trusted

    def run(*flags, **env):
        result = project.run(path, *flags, cache=True, env=env).only
        return result["verdict"], result["cached"]

    assert [run(), run()] == [("pass", False), ("pass", True)]
    inside = Project(project.root / "package").run(cache=True)
    assert "d_included (" in inside.out and "d_scripted (src/main.rs:3)" in inside.out
    assert run(KNOB="1") == ("pass", False)
    project.write("package/kernel.in", wrong("included"))
    assert run(KNOB="1") == ("fail", False)
