from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from harness import discovery, enzyme_env
from harness.checks import ir_lint
from harness.ir import reader as ir_reader
from harness.model.options import Options
from harness.model.results import CheckState
from harness.model.settings import Config
from harness.modes import codegen
from harness.runner import Runner
from harness.tests.support.project import Project
from harness.toolchains.model import ToolchainKind

SQUARE = """\
;@ skip-filecheck
declare double @__enzyme_autodiff(...)
declare i32 @personality(...)
declare void @exit(i32)
declare void @die() noreturn
declare void @log_it()
define double @square(double %x) noinline {
  %y = fmul double %x, %x
  ret double %y
}
"""
SLOPE = "%d = call double (...) @__enzyme_autodiff(ptr @square, double %x)"
RUST = """\
//@ autodiff: Enable
//@ skip-filecheck
#![feature(autodiff)]
#[std::autodiff::autodiff_reverse(d_square, Active, Active)]
#[inline(never)]
pub fn square(x: f64) -> f64 { x * x }
"""
USE = "std::hint::black_box(d_square(std::hint::black_box(3.0), 1.0));"
CALLER = f"#[no_mangle] pub fn entry() {{ {USE} }}\n"
BROKEN = """\
define double @f(double %x) {
  %a = fadd double %b, %x
  %b = fadd double %x, %x
  ret double %a
}
"""
# With this, LLVM's parser runs the verifier itself, and aborts the process.
DEBUG_VERSION = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'


def ll(body, attributes="", header=""):
    return f"{header}{SQUARE}define double @f(double %x, i1 %c) {attributes} {{\n{body}\n}}\n"


def invoking(callee, then, otherwise):
    return (
        f"invoke {callee} to label %next unwind label %pad\nnext:\n{then}\n"
        f"pad:\n%p = landingpad i32 cleanup\n{otherwise}"
    )


UNWINDS = "personality ptr @personality"
RETURN = "ret double %x"
MARKED = "is marked `noreturn`"
FOLLOWS = "`unreachable` follows the call"
# A file's name, its text, the outcome, and what the summary says.
CASES = [
    ("sound.ll", ll(f"{SLOPE}\nret double %d"), "pass", ""),
    (
        "no_enzyme_pass.ll",
        ll(f"{SLOPE}\nret double %d", header=";@ passes: instcombine\n"),
        "not-differentiated",
        "`f` still calls __enzyme_autodiff: `passes` leaves out `enzyme`",
    ),
    (
        "own_helper.ll",
        ll(f"call void @__enzyme_mine()\n{RETURN}") + "define void @__enzyme_mine() { ret void }",
        "pass",
        "",
    ),
    ("returns.ll", ll(RETURN, "noreturn"), "invalid-ir", MARKED),
    ("after_a_call.ll", ll(f"call void @log_it()\n{RETURN}", "noreturn"), "invalid-ir", MARKED),
    (
        "one_arm_returns.ll",
        ll(
            "switch i1 %c, label %a [i1 1, label %b]\n"
            f"a:\ncall void @die()\nunreachable\nb:\n{RETURN}",
            "noreturn",
        ),
        "invalid-ir",
        MARKED,
    ),
    (
        "returns_from_a_landing_pad.ll",
        ll(invoking("void @die()", "unreachable", RETURN), f"noreturn {UNWINDS}"),
        "invalid-ir",
        MARKED,
    ),
    (
        "optimised_away.ll",
        f";@ opt-level: 2\n{SQUARE}"
        f"define internal double @w(double %x) noreturn {{\n{SLOPE}\nret double %d\n}}\n"
        "define double @f(double %x) {\n%d = call double @w(double %x)\nret double %d\n}\n",
        "invalid-ir",
        "`w` is marked `noreturn`",
    ),
    ("exits.ll", ll(f"call void @exit(i32 1)\n{RETURN}", "noreturn"), "pass", ""),
    ("dies.ll", ll(f"call void @die()\n{RETURN}", "noreturn"), "pass", ""),
    ("marked_call.ll", ll(f"call void @log_it() noreturn\n{RETURN}", "noreturn"), "pass", ""),
    ("dead_ret.ll", ll(f"br label %l\nl:\nbr label %l\ndead:\n{RETURN}", "noreturn"), "pass", ""),
    ("recurses.ll", ll(f"call double @f(double %x, i1 %c)\n{RETURN}", "noreturn"), "pass", ""),
    ("string_attribute.ll", ll(RETURN, '"note"="not noreturn at all"'), "pass", ""),
    ("unreachable.ll", ll(f"{SLOPE}\nunreachable"), "invalid-ir", FOLLOWS),
    (
        "unreachable_after_enzyme.ll",
        ll("call void @slope(ptr null)\nunreachable")
        + "define void @slope(ptr %p) {\n%x = load double, ptr %p\n"
        + f"{SLOPE}\nstore double %d, ptr %p\nret void\n}}\n",
        "invalid-ir",
        f"{FOLLOWS} to `slope` in `f`",
    ),
    (
        "unreachable_optimised.ll",
        ll(f"{SLOPE}\nunreachable", header=";@ opt-level: 2\n"),
        "invalid-ir",
        f"{FOLLOWS} to `__enzyme_autodiff`",
    ),
    (
        "unreachable_invoke.ll",
        ll(
            invoking(SLOPE.removeprefix("%d = call "), "unreachable", RETURN),
            UNWINDS,
            ";@ opt-level: 2\n",
        ),
        "invalid-ir",
        FOLLOWS,
    ),
    ("dies_later.ll", ll(f"{SLOPE}\ncall void @die()\nunreachable"), "pass", ""),
    (
        "difference.ll",
        ll("call void @difference()\nunreachable") + "define void @difference() { ret void }",
        "pass",
        "",
    ),
    ("bin.rs", f"{RUST}fn main() {{ {USE} }}", "pass", ""),
    ("cdylib.rs", f"//@ compile-flags: --crate-type=cdylib\n{RUST}{CALLER}", "pass", ""),
    (
        "rlib.rs",
        f"//@ compile-flags: --crate-type=rlib\n{RUST}{CALLER}",
        "not-differentiated",
        "still calls __enzyme_autodiff: rustc runs Enzyme for a bin, cdylib or staticlib",
    ),
    (
        "rlib_without_a_caller.rs",
        f'#![crate_type = "lib"]\n{RUST}',
        "not-differentiated",
        "not for crate type lib",
    ),
    ("uncalled.rs", f"{RUST}fn main() {{}}", "not-differentiated", "only where something calls it"),
    ("plain_library.rs", '//@ skip-filecheck\n#![crate_type = "lib"]\npub fn f() {}', "pass", ""),
    (
        "unreachable.rs",
        f"{RUST}fn main() {{ d_square(3.0, 1.0); unsafe {{ std::hint::unreachable_unchecked() }} }}"
        .replace("//@ skip", "//@ opt-level: 1\n//@ skip"),
        "invalid-ir",
        FOLLOWS,
    ),
]  # fmt: skip


@pytest.fixture(scope="module")
def linted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("lint"))
    for name, text, *_ in CASES:
        project.write(f"codegen/{name}", text.encode())
    return project, project.run("codegen", "--lint-ir")


@pytest.mark.parametrize(("name", "outcome", "says"), [(c[0], *c[2:]) for c in CASES])
def test_verdict(linted, name, outcome, says):
    test = linted[1].tests[f"codegen/{name}"]
    assert linted[1].kinds[f"codegen/{name}"] == outcome, test
    assert test["checks"] == {"lint-ir": "passed" if outcome == "pass" else "failed"}
    assert says in (test["failure"]["summary"] if test["failure"] else "")


def test_without_the_lint_an_rlib_passes_as_in_compiletest(linted):
    test = linted[0].run("codegen/rlib.rs").only
    assert (test["verdict"], test.get("checks", {})) == ("pass", {})


def test_the_verifier_catches_what_opt_let_through(project, plugin):
    header = ";@ skip-filecheck\n;@ passes: no-op-module\n;@ enzyme-flags: -disable-verify\n"
    project.write("codegen/t.ll", header + BROKEN)
    assert project.run("codegen", "--toolchain", plugin).only["verdict"] == "pass"
    failure = project.run("codegen", "--toolchain", plugin, "--lint-ir").only["failure"]
    assert failure["signature"] == "invalid-ir: Instruction does not dominate all uses!"
    assert "%a = fadd double %b, %x" in failure["evidence"][0]["text"]


@pytest.fixture(params=["llvmlite alone", "rustc's LLVM", "opt"])
def read(request, bundled, tmp_path):
    if request.param == "opt":
        toolchain = enzyme_env.resolve(request.getfixturevalue("plugin"), Config())
    else:
        toolchain = replace(bundled, backend=None) if "alone" in request.param else bundled

    def read(content, name="t"):
        path = tmp_path / f"{name}.ll"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ir_reader.read(toolchain, path, tmp_path / f"{name}.out", 30)

    return read


def test_ir_on_which_llvm_aborts_is_invalid_and_kills_only_the_reader(read):
    assert "does not dominate" in read(BROKEN + DEBUG_VERSION).broken
    assert "fmul double %x, %x" in read(SQUARE).text


@pytest.mark.parametrize(
    "content",
    [
        "define void @f() { from_the_future }",
        b"\xff\xfe\x00\x01",
        b"BC\xc0\xde garbage",
        "@g = global " + "[1 x " * 200_000,  # overflows the parser's stack
    ],
    ids=["newer", "binary", "bitcode", "deep"],
)
def test_what_cannot_be_read_is_neither_valid_nor_invalid(read, content):
    reading = read(content)
    assert reading.unreadable
    assert (reading.text, reading.broken) == (None, "")


def test_a_nul_hides_nothing(read):
    assert read(f"{SQUARE}\0\n{BROKEN}").text is None


def test_threads_get_their_own_answers(read):
    def name_comes_back(number):
        if number % 3 == 0:
            return bool(read(BROKEN + DEBUG_VERSION, number).broken)
        return f"@f{number}(" in read(SQUARE.replace("@square", f"@f{number}"), number).text

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(name_comes_back, range(9)))


@pytest.fixture
def built(project, bundled):
    def build(name, text):
        (case,) = discovery.discover([project.write(f"codegen/{name}", text)])
        with Runner(bundled, Options(build_dir=project.root / "build")) as runner:
            job = runner.job(case)
        return job, codegen.build_ir(job)

    return build


def test_unreadable_ir_is_unchecked(built):
    job, build = built("t.ll", SQUARE)
    build.output.write_text("define void @f() {\n  from_the_future\n}\n")
    (check,) = ir_lint.check(job, build).checks
    assert check.state is CheckState.UNCHECKED
    assert "cannot read the IR" in check.reason
    assert "line 2" in check.reason


def test_with_enzyme_inside_rustc_the_checked_ir_is_left_alone(built):
    job, build = built("t.rs", f"{RUST}fn main() {{ {USE} }}")
    checked = build.output.read_text()
    # As such a toolchain's build is: it keeps no copy of Enzyme's input.
    native = replace(job, toolchain=replace(job.toolchain, kind=ToolchainKind.NATIVE))
    (check,) = ir_lint.check(native, replace(build, enzyme_input=None)).checks
    assert check.state is CheckState.PASSED
    assert "__enzyme_autodiff" in (job.folder / "enzyme-input/before-enzyme.ll").read_text()
    assert build.output.read_text() == checked
    # Without a C compiler there is no way to that input.
    bare = replace(native, toolchain=replace(native.toolchain, cc=None))
    (note,) = ir_lint.check(bare, replace(build, enzyme_input=None)).notes
    assert "only the final IR" in note
