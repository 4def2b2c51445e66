"""The edits on a syntax tree, and the search through them, with no compiler."""

import re
from dataclasses import replace
from textwrap import dedent

import pytest

from harness.languages.editing import c, rust
from harness.languages.editing.trees import weight
from harness.model.drafts import Claim, Draft, last_name
from harness.reduce import probing
from harness.reduce.probing import Step
from harness.reduce.source import Search

RUST = Draft(
    ".rs",
    ("edition: 2021", "compile-flags: --cfg spare"),
    dedent("""\
        #![feature(autodiff)]
        struct Pair { left: f64, right: f64 }
        mod inner { pub fn twice(t: f64) -> f64 { t + t } }
        #[std::autodiff::autodiff_reverse(d_f, 2, Duplicated, Const, Duplicated, Active)]
        fn f(spare: &[f64], n: usize, x: &mut [f64]) -> f64 {
            let pair = Pair { left: x[1], right: 0.25 };
            let mut sum = pair.left;
            for i in 0..n {
                x.reverse();
                sum += inner::twice(x[i]);
            }
            if sum > 0.5 { sum.sin() } else { x[0] * sum }
        }
        fn main() { d_f(a, da, db, 3, x, dx, dy, 1.0); }
        """),
    frozenset({"d_f"}),
)
C = Draft(
    ".c",
    (),
    dedent("""\
        double __enzyme_fwddiff(void *, ...);
        double square(double x) { return x * x; }
        double rule(double x, double dx) { return 2 * x * dx; }
        void *__enzyme_register_derivative_square[] = {square, rule};
        double f(int n, double *spare, double x) {
          double sum = 0.25;
        #ifdef ONE
          sum += 1;
        #else
          sum += square(x);
        #endif
          for (int i = 0; i < n; i++) sum *= x;
          return sum;
        }
        double slope(double *p) { return __enzyme_fwddiff(f, enzyme_const, 3, p, p, 0.5, 1.0); }
        """),
)


def candidates(editor, draft):
    return [code for phase in editor.edits(draft) for edit in phase if (code := edit.apply())]


@pytest.mark.parametrize(
    ("editor", "draft", "wanted", "gone"),
    [
        (rust, RUST, ["(d_f, 2, Const, Duplicated, Active)", "f(n:", "d_f(3, x, dx, dy,"], "spare"),
        (rust, RUST, ["fn twice", "sum += twice(x[i])"], "inner"),
        (rust, RUST, ["let t = x[i];", "t + t"], "twice"),
        (rust, RUST, ["Pair { left: f64 }", "Pair { left: x[1] }"], "right"),
        (rust, RUST, ["x.reverse();", "twice(x[0])"], "for i"),
        (rust, RUST, ["let mut sum = x[1];"], "Pair"),
        (rust, RUST, ["(d_f, Duplicated, Const"], ", 2,"),
        (c, C, ["f(int n, double x)", "(f, enzyme_const, 3, 0.5, 1.0)"], "spare"),
        (c, C, ["sum += square(x);"], "#"),
        (c, C, ["sum *= x;"], "for"),
    ],
)
def test_an_edit_takes_along_what_must_go_with_it(editor, draft, wanted, gone):
    assert any(
        gone not in code and all(part in code for part in wanted)
        for code in candidates(editor, draft)
    )


@pytest.mark.parametrize(("editor", "draft"), [(rust, RUST), (c, C)])
def test_every_edit_is_simpler(editor, draft):
    found = candidates(editor, draft)
    assert len(found) > 20
    assert all(weight(code) < weight(draft.code) for code in found)


def test_no_edit_loses_the_derivative_or_spoils_a_rule():
    assert all("feature(autodiff)" in code and "fn main" in code for code in candidates(rust, RUST))
    for code in candidates(c, C):
        assert "double rule" not in code or "{ return 2 * x * dx; }" in code
        assert "fwddiff(f" not in code or code.count("0.5, 1.0)") == 1


def test_a_line_that_the_grammar_does_not_know_can_go():
    code = "int main() {\n  _Complex double __odd top @ 2;\n  return x;\n}\n"
    assert any(
        "top" not in one and "return x" in one for one in candidates(c, Draft(".c", (), code))
    )


def test_the_layout_gives_each_statement_one_line():
    ragged = "fn f(a: f64) -> f64 { let b = a\n.sin(); if b > 0.0 {\nb\n} else {\n  a  }\n}\n"
    assert rust.tidied(Draft(".rs", (), ragged)) == [
        "fn f(a: f64) -> f64 {\n    let b = a.sin();\n    if b > 0.0 { b } else { a }\n}\n"
    ]


def test_a_block_and_a_tuple_inside_an_expression_are_taken_apart():
    code = "fn main() { let y = { g(); (h(), 2) }.0; k(y) }"
    hoisted = "fn main() { g();\nlet y = (h(), 2).0; k(y) }"
    assert hoisted in candidates(rust, Draft(".rs", (), code))
    assert hoisted.replace("(h(), 2).0", "h()") in candidates(rust, Draft(".rs", (), hoisted))


class Matching:
    """A bench whose bug is a pattern in the text."""

    def probe(self, draft, bug):
        return Step(draft, bug, None) if re.search(bug, draft.code) else None


def test_the_search_ends_alike_with_any_number_of_jobs(monkeypatch):
    monkeypatch.setattr(probing, "discard", lambda job: None)
    ends = set()
    for jobs in (1, 3):
        first = Step(RUST, r"(?s)x: &mut.*x\.reverse\(\);.*x\[0\]", None)
        search = Search(Matching(), first, jobs, lambda: None)
        assert search.shrink(rust, 60)
        ends.add((search.best.draft, search.probes))
    ((draft, _),) = ends
    assert draft.directives == ("edition: 2021",)
    assert not re.search("Pair|twice|sum|spare|for ", draft.code)


@pytest.mark.parametrize(
    ("right", "gap"),
    [(0.0, "got"), (2.00000000001, "got - 2.0"), (-0.123456789123, "got + 0.12345679")],
)
def test_a_claim_is_spelt_to_its_tolerance(right, gap):
    claim = replace(Claim(0, 0, 0, 1.0, 3e-6), right=right)
    assert (claim.gap("got"), claim.margin) == (gap, "1e-6")


@pytest.mark.parametrize("name", ["d", "m::d", "m::d::<a::B>", "d#2", "d'", "d.1"])
def test_a_derivative_keeps_its_last_name(name):
    assert last_name(name) == "d"
