"""The values that a Rust driver makes, and the derivatives that it finds."""

import shutil

import pytest

from harness.languages.rust import names, source
from harness.model.signatures import Array, Choice, Scalar, Slice, nodes
from harness.tests.support.project import DATA, Project

HEAD = "//@ autodiff: Enable\n//@ edition: 2021\n"
FEATURE = "#![feature(autodiff)]\nuse std::autodiff::*;\n"
# What passes through `kept`, which is Const, loses its derivative.
LEAK = """
#[inline(never)] fn put(to: &mut f64, value: f64) { *to = value }
#[inline(never)] fn get(from: &f64) -> f64 { unsafe { std::ptr::read_volatile(from) } }
"""
TESTS = {
    "containers.rs": """//@ gradcheck\n"""
    + FEATURE
    + """
    struct Model { w: Vec<f64>, b: f64 }
    #[autodiff_reverse(d_model, Duplicated, Const, Active)]
    fn model(m: &Model, x: &[f64]) -> f64 {
        let mut s = m.b;
        for i in 0..x.len() { s += m.w[i] * x[i] }
        s * s
    }
    #[autodiff_reverse(d_nested, Duplicated, Active)]
    fn nested(x: &[Vec<f64>]) -> f64 { let mut s = 0.; for r in x { for v in r { s += v * v } } s }
    struct View<'a> { data: &'a [f64], rows: usize, cols: usize }
    #[autodiff_reverse(d_view, Duplicated, Active)]
    fn view(m: &View) -> f64 {
        let mut s = 0.;
        for i in 0..m.rows.min(m.cols) { s += m.data[i * m.cols + i].powi(2) }
        s
    }
    #[derive(Clone, Copy)] enum Loss { L2, Huber }
    #[autodiff_reverse(d_loss, Const, Active, Active)]
    fn loss(l: Loss, r: f64) -> f64 {
        match l { Loss::L2 => r * r, Loss::Huber => (1. + r * r).sqrt() }
    }
    #[autodiff_reverse(d_optional, Active, Const, Active)]
    fn optional(x: f64, w: &Option<&[f64]>) -> f64 { x * x * w.map_or(1., |w| w[0]) }
    #[repr(C)] struct Span { start: *const f64, count: std::ffi::c_int }
    #[autodiff_reverse(d_span, Duplicated, Active)]
    unsafe extern "C" fn span(s: &Span) -> f64 {
        let mut sum = 0.;
        for i in 0..s.count { sum += (*s.start.offset(i as isize)).sin() }
        sum
    }""",
    "instance.rs": "//@ gradcheck: d_first::<Vec<f64>, 2>\n//@ gradcheck: d_first::<[f64; 2], 3>\n"
    + FEATURE
    + """#[autodiff_reverse(d_first, Duplicated, Active)]
    fn first<C: AsRef<[f64]>, const N: usize>(c: &C) -> f64 { c.as_ref()[0].powi(N as i32) }""",
    "wrong.rs": "//@ gradcheck\n//@ gradcheck: d_built(r=Ring::of(2..5), kept=0)\n"
    + FEATURE
    + LEAK
    + """
    enum Kind { Plain, Leaky }
    struct Layer { weights: Vec<f64> }
    #[autodiff_reverse(d_variant, Const, Duplicated, Const, Active)]
    fn variant(kind: &Kind, layers: &[Layer], kept: &mut f64) -> f64 {
        let w = layers[1].weights[1];
        match kind { Kind::Plain => w * w, Kind::Leaky => { put(kept, w * w); get(kept) } }
    }
    struct Ring { all: Vec<f64>, last: usize }
    impl Ring { fn of(n: usize) -> Self { Ring { all: vec![0.; n], last: n - 1 } } }
    #[autodiff_reverse(d_built, Duplicated, Const, Active)]
    fn built(r: &Ring, kept: &mut f64) -> f64 { put(kept, r.all[r.last].sin()); get(kept) }""",
    "beside_a_crash.rs": "//@ gradcheck: d_good\n"
    + FEATURE
    + """#[autodiff_reverse(d_good, Active, Active)] fn good(x: f64) -> f64 { x * x }
    #[autodiff_reverse(d_refused, Active, Const, Active)]
    fn refused(x: f64, w: Option<&[f64]>) -> f64 { x * w.map_or(1., |w| w[0]) }""",
    "invariant.rs": "//@ aux-crate: la=algebra.rs\n//@ gradcheck: d_f\n"
    + FEATURE
    + "#[autodiff_reverse(d_f, Duplicated, Active)] fn f(m: &la::Matrix<f64>) -> f64 { m.norm() }",
    "misspelt.rs": "//@ gradcheck: d_f(p=P::nwe(1))\n"
    + FEATURE
    + """struct P(f64); impl P { fn new(x: f64) -> P { P(x) } }
    #[autodiff_reverse(d_f, Duplicated, Active)] fn f(p: &P) -> f64 { p.0 * p.0 }""",
    "arity.rs": "//@ gradcheck: d_f::<f64, u8>\n"
    + FEATURE
    + "#[autodiff_reverse(d_f, Duplicated, Active)] fn f<T: Copy>(x: &T) -> T { *x }",
}
PASSING = {
    "containers.rs": "d_model d_nested d_view d_loss d_optional d_span",
    "instance.rs": ["d_first::<Vec<f64>, 2>", "d_first::<[f64; 2], 3>"],
    "shapes.rs": """d_net d_area d_tree d_fill d_rows in d_boxed d_made d_energy::<Soft>
        d_energy::<Hard> d_square32 deep::d_square64""",
    "built.rs": "d_norm d_trace d_dot d_apply algebra::plane::d_leak",
    "files.rs": "outer::d_outer d_included",
    "methods.rs": """Poly::d_eval Window::d_sum Well::d_e d_imp::<Well> d_packed d_grow d_named
        d_rows outer::d_inner d_sq::<f64> d_sq::<f32> d_cell d_with""",
    "twice.rs": "single::kernel::d double::kernel::d",
    "bare.rs": "d",
    "procedural.rs": "d_f",
}


@pytest.fixture(scope="module")
def tests(tmp_path_factory, bundled):
    project = Project(tmp_path_factory.mktemp("with a space"))
    shutil.copytree(DATA / "values", project.root / "codegen")
    for name, text in TESTS.items():
        project.write(f"codegen/{name}", (HEAD + text).encode())
    (project.root / "codegen/parts/compiletest-ignore-dir").touch()
    inner = project.root / "codegen/parts/inner.rs"
    inner.write_bytes(b"\xef\xbb\xbf" + inner.read_bytes().replace(b"\n", b"\r\n"))
    ran = project.run("codegen", env={"HARNESS_DEBUGGER": "none"})
    return {name.removeprefix("codegen/"): test for name, test in ran.tests.items()}


@pytest.mark.parametrize("name", PASSING)
def test_each_derivative_is_found_and_passes(tests, name):
    wanted = PASSING[name].split() if isinstance(PASSING[name], str) else PASSING[name]
    states = {one["name"]: one["state"] for one in tests[name]["derivatives"]}
    assert states == dict.fromkeys(wanted, "passed"), tests[name]
    assert tests[name]["verdict"] == "pass"


def test_a_derivative_that_enzyme_refuses_is_kept_out_of_anothers_driver(tests):
    states = {one["name"]: one["state"] for one in tests["beside_a_crash.rs"]["derivatives"]}
    assert states == {"d_good": "passed", "d_refused": "unchecked"}


def test_a_derivative_has_the_file_and_line_of_its_attribute(tests):
    places = {(one["path"], one["line"]) for one in tests["files.rs"]["derivatives"]}
    assert places == {("codegen/parts/outer.rs", 3), ("codegen/parts/included.rs", 1)}


def test_a_wrong_gradient_is_found_in_one_variant_and_behind_a_constructor(tests):
    found = {one["name"]: one for one in tests["wrong.rs"]["derivatives"]}
    assert {one["state"] for one in found.values()} == {"failed"}
    assert "layers[1].weights[1]" in found["d_variant"]["reason"]
    assert "r.all[" in found["d_built"]["reason"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("invariant.rs", "name a function that makes one, as in `build=Matrix::filled`"),
        ("misspelt.rs", "there is no function `P::nwe`; its type has P::new"),
        ("arity.rs", "it takes 1 generic argument: T"),
    ],
)
def test_a_directive_that_cannot_be_followed_says_what_would_do(tests, name, words):
    failure = tests[name]["failure"]
    assert failure["kind"] == "bad-test"
    assert words in failure["summary"]


def read(tmp_path, items, written):
    function = f"fn f(a: {written}, x: f64) -> f64 {{ x }}"
    code = f"{items}\n#[autodiff_reverse(d, Const, Active, Active)] {function}"
    return source.read(code, tmp_path, lambda: ['feature="single"'])


F32, F64 = Scalar("f32"), Scalar("f64")


@pytest.mark.parametrize(
    ("items", "written", "wanted"),
    [
        ("mod a { pub type R = f32; } mod b { pub type R = f64; } use b::R;", "R", F64),
        ("mod a { type R = f32; } mod b { pub type R = f64; } use a::*; use b::*;", "R", F64),
        ("mod a { pub mod b { pub type R = super::S; } type S = f32; }", "crate::a::b::R", F32),
        ("mod a { pub type R = f32; } use self::a::{self as c};", "c::R", F32),
        ('#[cfg(feature = "single")] type R = f32; #[cfg(any())] type R = f64;', "R", F32),
        ("trait T { type R; } struct S; impl T for S { type R = f32; }", "<S as T>::R", F32),
        ("type Vec<T> = [T; 0x2];", "Vec<f32>", Array(F32, 2)),
        ("const N: usize = (7 % 4) << 1; type A<T = f32> = [T; N];", "A", Array(F32, 6)),
    ],
)
def test_a_name_means_what_it_does_to_rustc(tmp_path, items, written, wanted):
    (function,) = read(tmp_path, items, written).functions
    assert function.parameters[0].type == wanted


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        ("a::r#B::<Vec<c::D>, 2>::f::<u8>", ["a", "B", "f"]),
        ("::a::B <fn(f64) -> c::D>", ["", "a", "B"]),
        ("A<" * 20_000 + ">" * 20_000, ["A"]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_path_loses_its_generic_arguments(path, wanted):
    assert names.segments(path) == wanted


def test_a_recursive_type_ends(tmp_path):
    items = "struct Tree { below: Vec<Tree>, next: Option<Box<Tree>>, value: f64 }"
    (function,) = read(tmp_path, items, "Tree").functions
    found = list(nodes(function.parameters[0].type))
    assert any(isinstance(node, Slice) for node in found)
    assert {len(node.variants) for node in found if isinstance(node, Choice)} == {1, 2}


@pytest.mark.parametrize(
    ("items", "written", "reason"),
    [
        ("use b::A as B; mod b { pub use super::B as A; }", "B", "cannot make a `B`"),
        ("type A = B; type B = A;", "A", "too deeply"),
        ("struct Loop(Box<Loop>);", "Loop", "always holds another"),
        ("union Bits { a: f64, b: u64 }", "Bits", "cannot make a `Bits`"),
        ("use other::Vec;", "Vec<f64>", "as in `a=make()`"),
        ("", "[f64; 1 / 0]", "cannot work out the length"),
        ("", "[[f64; 1 << 20]; 1 << 20]", "holds over"),
        ("", "[f64; size_of::<u8>()]", "cannot work out the length"),
        ("type W<T> = (T, T, T, T, T, T, T, T);", "W<" * 20 + "()" + ">" * 20, "over 5000 parts"),
        ("", "Box<" * 2000 + "f64" + ">" * 2000, "nest too deeply"),
    ],
    ids=lambda value: value[:24],
)
def test_what_cannot_be_made_is_listed_with_the_reason(tmp_path, items, written, reason):
    (undriven,) = read(tmp_path, items, written).undriven
    assert undriven.name == "d"
    assert reason in undriven.reason
