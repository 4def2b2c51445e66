"""Gradients through pointers, structs and arrays, with no sizes given."""

import textwrap

import pytest

from harness.languages.llvm import source
from harness.model import requests
from harness.model.signatures import Array, Pointer, Record, Slice, floats
from harness.pipelines import program
from harness.tests.support.project import CHECKOUT, DATA, Project

IN_C = """dot scale cube trace energy chain gather far through_a_copy polar apply lanes"""
FORWARD_IN_C = "cube squares polar powers volume precise"
DERIVATIVES = {
    "shapes.c": {f"diffe{name}" for name in IN_C.split()}
    | {f"fwddiffe{name}" for name in FORWARD_IN_C.split()},
    "shapes.cpp": {"diffemodel::norm", "diffemodel::output", "fwddiffebetween", "fwddifferotate"},
    "typed.ll": {
        *("diffefields", "diffeas_bits", "diffevector", "fwddiffevector", "diffeaggregate"),
        *("diffespan", "fwddiffesecond"),
    },
}
HEAD = """//@ opt-level: 1
#include <stdlib.h>
int getchar(void) __attribute__((pure));
void __enzyme_autodiff(void *, ...);
void __enzyme_fwddiff(void *, ...);
extern int enzyme_const;
"""
COPY = """;@ gradcheck%s
declare void @__enzyme_fwddiff(...)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define void @copy(ptr %%to, ptr %%from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %%to, ptr %%from, i64 16, i1 false), !enzyme_truetype !0
  ret void
}
define void @ask(ptr %%p) {
  call void (...) @__enzyme_fwddiff(ptr @copy, ptr %%p, ptr %%p, ptr %%p, ptr %%p)
  ret void
}
!0 = !{!"Float@double", i64 0}
"""
RETURNED_COPY = """;@ gradcheck
declare ptr @malloc(i64)
declare void @__enzyme_autodiff(...)
define ptr @copy(ptr %x) {
  %v = load double, ptr %x
  %m = call ptr @malloc(i64 8)
  store double %v, ptr %m
  ret ptr %m
}
define ptr @wrap(ptr %x) {
  %m = call ptr @copy(ptr %x)
  ret ptr %m
}
define double @f(ptr %x) {
  %m = call ptr @wrap(ptr %x)
  %v = load double, ptr %m
  ret double %v
}
define void @ask(ptr %x, ptr %dx) {
  call void (...) @__enzyme_autodiff(ptr @f, ptr %x, ptr %dx)
  ret void
}
"""
TESTS = {
    "returned_copy.ll": RETURNED_COPY,
    "unknown.ll": COPY % "",
    "declared.ll": COPY % ": copy(to: double, from: double*)",
    "no_type.ll": COPY % ": copy(to: double, from: real)",
    "no_pointer.ll": COPY % ": copy(to: double, from: double, form: double)",
    "blas.c": HEAD
    + """//@ gradcheck
double cblas_ddot(int, const double *, int, const double *, int);
double f(int n, const double *x, const double *y) { return cblas_ddot(n, x, 1, y, 2); }
void ask(int n, double *p) { __enzyme_autodiff(f, n, p, p, p, p); }
""",
    "hessian.c": HEAD
    + """//@ gradcheck
double f(const double *x) { return x[0] * x[0] * x[1]; }
void gradient(const double *x, double *slopes) { __enzyme_autodiff(f, x, slopes); }
void ask(double *p) { __enzyme_fwddiff(gradient, p, p, p, p); }
""",
    "before_the_start.c": HEAD
    + """//@ gradcheck
double last(const double *x, int n) { return x[0] * x[n - 1]; }
void ask(int n, double *p) { __enzyme_fwddiff(last, p, p, n); }
""",
    "text.c": HEAD
    + """//@ gradcheck
#include <string.h>
struct named { double weight; const char *name; };
double f(const struct named *it) { return it->weight * it->weight + strlen(it->name); }
void ask(void *p) { __enzyme_fwddiff(f, p, p); }
""",
    "returns_a_constant.c": HEAD
    + """//@ gradcheck
struct view { double *data, sum; } __enzyme_fwddiff_view(void *, ...);
struct view f(double *data, double x) { return (struct view){data, *data + x * x}; }
void ask(double *p, double x) { __enzyme_fwddiff_view(f, enzyme_const, p, x, x); }
""",
    "slow.c": HEAD
    + """//@ gradcheck
//@ timeout: 4
#include <unistd.h>
__attribute__((noinline)) void rest(void) { usleep(100000); }
void *__enzyme_inactivefn = rest;
double f(double x) { rest(); return x * x; }
void ask(double x) { __enzyme_fwddiff(f, x, x); }
""",
    "wrapper.cpp": """//@ opt-level: 2
//@ gradcheck
double __enzyme_autodiff(void *, double);
static double slope(double (*f)(double), double x) { return __enzyme_autodiff((void *)f, x); }
double cube(double x) { return x * x * x; }
double ask(double x) { return slope(cube, x); }
""",
    "undriven.c": HEAD
    + """//@ skip-filecheck
struct object { double (*method)(double); };
double calls(struct object *o, double x) { return o->method(1) * x; }
double frees(double *x) { double y = *x; free(x); return y; }
double reads(double x) { return getchar() * x; }
long __enzyme_iter(long, long);
double series(double x) { for (long n = __enzyme_iter(3, 1); n; n--) x *= x; return x; }
double fine(double *x) { return *x * *x; }
void ask(void *p, double x) {
  __enzyme_fwddiff(calls, enzyme_const, p, x, x);
  __enzyme_fwddiff(frees, p, p);
  __enzyme_fwddiff(reads, x, x);
  __enzyme_fwddiff(series, x, x);
  __enzyme_fwddiff(fine, p, p);
}
""",
}
IN_SUITES = (
    "codegen/pointers/in_and_out.ll",
    "codegen/pointers/array_return.ll",
    "bugs/returned_copy.c",
)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pointers"))
    for name in DERIVATIVES:
        project.write(f"codegen/{name}", (DATA / "pointers" / name).read_bytes())
    for name in IN_SUITES:
        text = (CHECKOUT / "suites" / name).read_bytes()
        project.write(f"codegen/{name.rpartition('/')[2]}", text)
    for name, text in TESTS.items():
        project.write(f"codegen/{name}", text)
    return project.run("codegen", "--gradcheck")


def states(test):
    return {one["name"]: one["state"] for one in test["derivatives"]}


@pytest.mark.parametrize(
    "case", ["shapes.c#right,O0", "shapes.c#right,O2", "shapes.cpp#right,O0", "typed.ll"]
)
def test_right_derivatives_pass(ran, case):
    test = ran.tests[f"codegen/{case}"]
    assert states(test) == dict.fromkeys(DERIVATIVES[case.partition("#")[0]], "passed")
    assert not any(one.get("all_zero") for one in test["derivatives"])


@pytest.mark.parametrize("name", ["shapes.c", "shapes.cpp"])
def test_a_term_that_is_dropped_deep_in_an_argument_is_found(ran, name):
    test = ran.tests[f"codegen/{name}#leak"]
    assert states(test) == dict.fromkeys(DERIVATIVES[name], "failed")
    assert {one["failure"]["kind"] for one in test["derivatives"]} == {"wrong-gradient"}


def test_a_fault_is_given_in_the_source_s_terms(ran):
    found = {one["name"]: one for one in ran.tests["codegen/shapes.c#leak"]["derivatives"]}
    assert "d(return)/d(m.data[0]) = 0" in found["diffetrace"]["reason"]
    lines = (DATA / "pointers/shapes.c").read_text().splitlines()
    assert "__enzyme_autodiff(cube" in lines[found["diffecube"]["line"] - 1]
    assert "__enzyme_fwddiff(cube" in lines[found["fwddiffecube"]["line"] - 1]


@pytest.mark.parametrize(
    "name",
    [
        *("in_and_out.ll", "array_return.ll", "declared.ll", "blas.c", "hessian.c"),
        *("before_the_start.c", "wrapper.cpp", "text.c", "returns_a_constant.c"),
    ],
)
def test_it_is_checked(ran, name):
    assert set(states(ran.tests[f"codegen/{name}"]).values()) == {"passed"}


@pytest.mark.parametrize("name", ["returned_copy.ll", "returned_copy.c"])
def test_the_lost_shadow_of_a_returned_copy_is_found(ran, name):
    summary = ran.tests[f"codegen/{name}"]["failure"]["summary"]
    assert summary == "diffef gives d(return)/d(x) = 0, but differences give 1"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("unknown.ll", "what `to` points to; a directive can, as in `gradcheck: fwddiffecopy(to"),
        ("no_type.ll", "`real` is no type for `from`"),
        ("no_pointer.ll", "did you mean `from`?"),
    ],
)
def test_a_type_that_is_missing_or_wrong_is_named(ran, name, words):
    failure = ran.tests[f"codegen/{name}"]["failure"]
    assert failure["kind"] == "bad-test"
    assert f"{name}:1:" in failure["summary"]
    assert words in failure["summary"]


def test_what_cannot_be_driven_is_listed_with_the_reason(ran):
    found = {one["name"]: one for one in ran.tests["codegen/undriven.c"]["derivatives"]}
    assert found.pop("fwddiffefine")["state"] == "passed"
    assert {one["state"] for one in found.values()} == {"unchecked"}
    assert "calls through `o.method`" in found["fwddiffecalls"]["reason"]
    assert "frees `x`" in found["fwddiffefrees"]["reason"]
    assert "longer loop" in found["fwddiffeseries"]["reason"]
    assert "reads input" in found["fwddiffereads"]["reason"]


def test_a_slow_function_is_no_hang(ran):
    (one,) = ran.tests["codegen/slow.c"]["derivatives"]
    assert one["state"] == "unchecked" and "too slow for the timeout of 4 s" in one["reason"]


def test_a_helper_that_enzyme_wrote_is_no_request_left_over():
    ir = b'define internal void @"__enzyme_mpi_sum@f"() {\n  call void @"__enzyme_mpi_sum@f"()\n'
    assert program.surviving_enzyme_call(ir) is None
    assert program.surviving_enzyme_call(ir + b"  call void @__enzyme_batch()") == "__enzyme_batch"


def test_typed_pointers_and_c_on_the_plugin(project, plugin):
    project.write("codegen/typed.ll", (DATA / "pointers/typed.ll").read_bytes())
    project.write("codegen/shapes.cpp", (DATA / "pointers/shapes.cpp").read_bytes())
    ran = project.run("--toolchain", plugin, "codegen", "--filter", "typed|leak|O2")
    assert ran.kinds == {
        "codegen/typed.ll": "pass",
        "codegen/shapes.cpp#right,O2": "pass",
        "codegen/shapes.cpp#leak": "wrong-gradient",
    }


def argument(body, directive=""):
    """The type that is found for `%p`."""
    text = f"""
        define double @f(ptr %p, i64 %i) {{
        {body}
          ret double 0.0
        }}
        define void @ask(ptr %p) {{
          call void (...) @__enzyme_fwddiff(ptr @f, ptr %p, ptr %p, i64 1)
          ret void
        }}
    """
    found = source.read(textwrap.dedent(text), [requests.parse(directive)])
    assert not found.undriven
    return found.functions[0].parameters[0]


def test_one_load_is_one_number_that_is_only_read():
    found = argument("%x = load float, ptr %p")
    assert (type(found.type), floats(found.type), found.mutable) == (Pointer, {"f32"}, False)


def test_byte_offsets_give_a_struct_and_an_index_repeats_it():
    found = argument(
        """%e = getelementptr [16 x i8], ptr %p, i64 %i
        %n = load i32, ptr %e
        %m = add i32 %n, 1
        %at = getelementptr i8, ptr %e, i64 8
        store double 1.0, ptr %at"""
    )
    assert isinstance(found.type, Slice)
    assert isinstance(element := found.type.element, Record)
    assert [field.name for _, field in element.fields] == ["i32", "f64"]
    assert (element.offsets, element.size, found.mutable) == ((0, 8), 16, True)


@pytest.mark.parametrize("conversion", ["uitofp i32 %n to double", "sext i32 %n to i64"])
def test_an_integer_that_is_converted_is_no_float(conversion):
    found = argument(
        f"""%n = load i32, ptr %p
        %m = {conversion}
        %at = getelementptr float, ptr %p, i64 1
        %x = load float, ptr %at"""
    )
    assert [field.name for _, field in found.type.target.fields] == ["i32", "f32"]


def test_a_directive_overrides_what_is_found():
    found = argument("%x = load i64, ptr %p", "f(p: [3 x float])").type
    assert isinstance(found, Slice)
    assert isinstance(found.element, Array)
    assert (found.element.length, floats(found)) == (3, {"f32"})


def test_a_struct_with_too_many_fields_is_refused():
    text = """define double @f([100000 x double] %a) {
      ret double 0.0
    }
    define void @ask() {
      call void (...) @__enzyme_autodiff(ptr @f, [100000 x double] zeroinitializer)
      ret void
    }"""
    assert [one.reason for one in source.read(text).undriven] == ["`a` has more than 4096 fields"]
