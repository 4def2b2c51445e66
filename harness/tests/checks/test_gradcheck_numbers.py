"""The differences, the points and the directive's syntax, without a compiler."""

import math
from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.checks.gradients import compare, differences, points, request
from harness.checks.gradients.compare import Reference, Witness
from harness.checks.gradients.points import Point, Sampler
from harness.checks.gradients.probes import Probes
from harness.checks.gradients.request import Range, Request
from harness.model.signatures import (
    EPSILONS,
    Activity,
    Array,
    Built,
    Choice,
    Derivative,
    Function,
    Mode,
    Parameter,
    Passing,
    Pointer,
    Record,
    Scalar,
    Slice,
)

F32, F64 = Scalar("f32"), Scalar("f64")
TANGENT = Derivative("d", Mode.FORWARD, 1, (Activity.DUAL,), Activity.DUAL, True, frozenset())
# Each gives its value and its slope.
RULES = (
    lambda a: (math.sin(a), math.cos(a)),
    lambda a: (math.exp(a), math.exp(a)),
    lambda a: (math.log(a), 1 / a),
    lambda a: (math.tanh(a), 1 / math.cosh(a) ** 2),
    lambda a: (abs(a), math.copysign(1, a)),
    lambda a: (1 / a, -1 / a**2),
    lambda a: (100 * a, 100),
    lambda a: (1 + a, 1),
)


def verdict(function, of, x, slope):
    def value(at):
        try:
            return points.rounded(function(at), of)
        except (ArithmeticError, ValueError):
            return math.nan

    rungs = differences.ladder(x, of)
    below, above = ([value(rung[side]) for rung in rungs] for side in (0, 1))
    found = differences.estimate(x, rungs, value(x), below, above, EPSILONS[of.name])
    point = Point(Function("f", (Parameter("x", of),), of, (TANGENT,)), ((x,),))
    probes = Probes(TANGENT, point)
    reference = Reference(point, {point.outputs[0]: value(x)}, {probes.entries[0]: found})
    plan = probes.plan(1.0)
    seeds = [probes.call(lanes)[1] for lanes in plan]
    answers = [[value(x), seed and seed * slope] for seed in seeds]
    judgement = compare.judge(reference, [Witness(probes, probes.read(plan, answers))])
    return "wrong" if judgement.fault else "inconclusive" if judgement.inconclusive else "right"


def formula(random, of, depth):
    """A random function that gives its value and its slope, rounding each step to `of`."""
    if depth == 0:
        return lambda x: (x, 1.0)
    first, second = formula(random, of, depth - 1), formula(random, of, random.randrange(depth))
    rule, kind = random.choice(RULES), random.choice("uu*-")

    def evaluate(x):
        a, da = first(x)
        b, db = rule(a) if kind == "u" else second(x)
        exact = {"u": (b, db * da), "*": (a * b, da * b + a * db), "-": (a - b, da - db)}[kind]
        return tuple(points.rounded(number, of) for number in exact)

    return evaluate


@pytest.mark.parametrize("of", [F32, F64], ids=["f32", "f64"])
def test_random_formulas_raise_no_alarm_until_they_are_a_percent_off(of):
    random, right, off = Random(1), Counter(), Counter()
    for _ in range(1200):
        function, x = formula(random, of, 3), points.rounded(random.uniform(-4, 4), of)
        try:
            value, slope = function(x)
        except (ArithmeticError, ValueError):
            continue
        if math.isfinite(value + slope):
            right[verdict(lambda at, f=function: f(at)[0], of, x, slope)] += 1
            if abs(slope) > 1e-3:
                off[verdict(lambda at, f=function: f(at)[0], of, x, 1.01 * slope)] += 1
    assert right["wrong"] == 0
    assert right["right"] > 0.95 * right.total() > 900
    assert off["wrong"] > 0.95 * off.total()


@pytest.mark.parametrize("of", [F32, F64], ids=["f32", "f64"])
@pytest.mark.parametrize(
    ("function", "x", "slope", "expected"),
    [
        (lambda x: math.exp(3 * x), 20.0, 3 * math.exp(60), "right"),
        (lambda x: math.exp(3 * x), 20.0, math.exp(60), "wrong"),
        (math.sin, 1000.0, math.cos(1000), "right"),
        (math.log, 2.0**-30, 2.0**30, "right"),
        (lambda x: max(x, 0), 2.0**-20, 1, "right"),
        (lambda x: max(x, 0), 2.0**-20, 0, "wrong"),
        (lambda x: max(x, 0), -(2.0**-20), 0, "right"),
        (lambda x: max(x, 0), -0.5, 1, "wrong"),
        (lambda x: max(x, 0), 0.0, 1, "inconclusive"),
        (abs, 0.0, 0, "inconclusive"),
        (math.floor, 1.0, 0, "inconclusive"),
        (math.sqrt, 0.0, math.inf, "inconclusive"),
        (math.sin, 1.0, math.nan, "wrong"),
        (lambda x: 1e-30 * x, 1.0, 2e-30, "wrong"),
    ],
)
def test_hard_points(of, function, x, slope, expected):
    assert verdict(function, of, x, slope) == expected


def test_a_directive_is_read_whole():
    found = request.parse("m::d_f::<f32>(x=[[1, -2.5e1]; 2], n=1..=3, y=-1...5, on=true,) points=3")
    arguments = {"x": (1, -25, 1, -25), "n": Range(1, 3, True), "y": Range(-1, 0.5), "on": 1}
    assert found == Request("m::d_f::<f32>", arguments, points=3)
    assert request.parse("step=1e-3, tolerance=0.1 seed=4 dret=any") == Request(
        seed=4, step=1e-3, tolerance=0.1, any_dret=True
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("d(x=1", "needs `,` or `)` at its end"),
        ("d(0.5)", "needs `=` after `0.5`"),
        ("d(x=1, x=2)", "gives `x` twice"),
        ("d(x=2..1)", "empty range"),
        ("d(x=1e999)", "too large"),
        ("d(x=[[0; 1000]; 10000])", "longer than the limit"),
        ("d(x=" + "[" * 5000, "nests lists"),
        ("d tolerence=0.1", "did you mean `tolerance`?"),
        ("d e", "needs a setting"),
        ("points=0", "from 1 to"),
        ("step=-1", "above 0"),
        ("tolerance=1", "below 1"),
        ("dret=2", "`any` after"),
        ('waive="x"', "by name"),
        ("d waive=because", "a reason in double quotes"),
        ('d waive=" "', "a reason in double quotes"),
        ("d::<Vec<f64>(x=1)", "needs `>`"),
        ("d(x: =1)", "needs a type"),
        ("d(x=[1; 2.5])", "needs a length"),
        ("d(x=" + "(" * 5000, "over 32 terms"),
        ("d(x=" + "f(" * 5000, "nests lists"),
    ],
    ids=lambda text: text[:24],
)
def test_a_malformed_directive_says_why(text, words):
    with pytest.raises(ValueError) as raised:
        request.parse(text)
    assert words in str(raised.value)


MIXED = Function(
    "f",
    (
        Parameter("x", Array(F32, 2), Passing.SLICE),
        Parameter("y", F64),
        Parameter("n", Scalar("u8")),
        Parameter("on", Scalar("bool")),
    ),
    F64,
    (),
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("f(z=1)", "has no argument `z`"),
        ("f(x=[1, 2, 3])", "a multiple of 2 numbers, not 3"),
        ("f(n=1.5)", "no u8 can hold"),
        ("f(n=0..=256)", "no u8 can hold"),
        ("f(x=1e39)", "no f32 can hold"),
    ],
)
def test_a_point_must_fit_the_function(text, words):
    with pytest.raises(ValueError, match=words):
        points.validate(MIXED, request.parse(text))


@given(st.integers(0, 2**32), st.floats(1e-30, 1e30))
def test_a_printed_point_is_read_back_exactly(seed, size):
    point = Sampler(MIXED, Request("f", {"x": Range(-size, size)}, seed=seed)).draw()
    replay = request.parse(f"f({point})")
    points.validate(MIXED, replay)
    assert points.is_pinned(MIXED, replay)
    assert Sampler(MIXED, replay).draw() == point


def test_each_input_meets_both_signs():
    sampler = Sampler(MIXED, Request())
    first, second = sampler.draw(), sampler.draw()
    assert all(a * b < 0 for a, b in zip(first.values[0], second.values[0], strict=True))


def test_a_language_is_told_of_instances_types_and_constructors():
    found = request.parse("r#d::<Vec< f64 >,3>(m=M::new(3), p: {double, i32}, o=None()) build=a::b")
    assert (found.name, found.generic) == ("d::<Vec<f64>, 3>", "d")
    assert (found.instance, found.types) == (("Vec<f64>", "3"), {"p": "{double, i32}"})
    assert (found.constructors, found.builders) == ({"m": "M::new"}, ("a::b",))


USIZE = Scalar("usize")
OPTION = Choice("Option", (Record("None", ()), Record("Some", (("0", Slice(F32)),))))
GRID = Record("Grid", (("cells", Slice(F64)), ("rows", USIZE), ("origin", Array(F64, 2))))
NESTED = Function(
    "f",
    (
        Parameter("g", GRID, Passing.REFERENCE),
        Parameter("v", OPTION, Passing.SLICE),
        Parameter("i", USIZE, Passing.SLICE),
        Parameter("p", Pointer(Slice(Slice(F64, sized=False), sized=False))),
        Parameter("m", Built("M::new", Record("", (("n", USIZE), ("x", Slice(F64)))), F64)),
    ),
    F64,
    (),
)


@given(st.integers(0, 2**32))
def test_a_printed_point_of_any_shape_is_read_back_exactly(seed):
    point = Sampler(NESTED, Request(seed=seed)).draw()
    replay = request.parse(f"f({point})")
    assert points.is_pinned(NESTED, replay)
    assert Sampler(NESTED, replay).draw() == point


@given(st.integers(0, 2**32))
def test_formulas_hold_whatever_is_changed(seed):
    given = "g.cells=[1..2; rows * rows + 1], g.rows=1..=9, i=[0..len(g.cells); 7], v=Some(_)"
    sampler = Sampler(NESTED, request.parse(f"f({given}, m=M::new(x.len())) seed={seed}"))
    first = sampler.draw()
    for point in (first, sampler.like(first, {"g.rows": 1, "len(i)": 2, "g.cells[0]": 0.0})):
        drawn = point.drawn
        assert drawn["len(g.cells)"] == drawn["g.rows"] ** 2 + 1 > max(point.values[2])
        assert (drawn["len(i)"], drawn["variant(v[0])"], drawn["m.n"]) == (7, 1, drawn["len(m.x)"])
        assert 1 <= drawn["g.cells[0]"] < 2
    assert drawn["g.rows"] == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("f(g.row=1)", "did you mean `g.rows`?"),
        ("f(i=[_; k])", "`k` is no number"),
        ("f(g.rows=len(i), i=[_; g.rows])", "can be drawn before"),
        ("f(v=Any)", "has no variant `Any`"),
        ("f(m=M::new(k=1))", "`M::new` has no argument `k`"),
        ("f(g=[1, 2])", "has 3 fields, not 2"),
        ("f(g.rows=3, i=[_; 1 - g.rows])", "cannot have -2 elements"),
        ("f(g.rows=9999, i=[_; g.rows * g.rows])", "over 1,000,000 numbers"),
    ],
)
def test_a_path_or_a_formula_must_fit_the_function(text, words):
    with pytest.raises(ValueError) as raised:
        points.validate(NESTED, request.parse(text))
    assert words in str(raised.value)
