"""The numbers of one call: what goes in, and what must come out.

A frame holds every variable that any derivative takes or returns. Its layout is `VARIABLES`, which
oracle.rs relies on as far as n.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from random import Random

from harness.fuzz.programs import LENGTH, RESULT, WIDEST, Subject, shadow
from harness.model.signatures import Mode

Frame = tuple[float, ...]
_SHADOWED = {"x": LENGTH, "a": 1, RESULT: 1}
VARIABLES = {"x": LENGTH, "a": 1, "w": LENGTH, "c": 1, "n": 1, RESULT: 1} | {
    shadow(name, lane): size for lane in range(WIDEST) for name, size in _SHADOWED.items()
}
_STARTS = dict(zip(VARIABLES, accumulate(VARIABLES.values(), initial=0), strict=False))
SIZE = sum(VARIABLES.values())
_POINT = _STARTS[RESULT]
# The oracle's inputs are x and a. Its outputs are x after the call, and the result. For each it
# gives the value, then the slopes, then for each slope the sum of the sizes of its terms.
_INPUTS = [*(("x", at) for at in range(LENGTH)), ("a", 0)]
_OUTPUTS = [*_INPUTS[:LENGTH], (RESULT, 0)]
_ROW = 1 + 2 * len(_INPUTS)
EXACT_SIZE = len(_OUTPUTS) * _ROW
# Far above rounding, so that shrinking cannot drift towards it.
_TOLERANCE, _F32_TOLERANCE = 1e-7, 2e-3


@dataclass(frozen=True, slots=True)
class Mismatch:
    variable: str
    index: int
    right: float
    allowed: float
    got: float

    @property
    def place(self) -> str:
        return f"{self.variable}[{self.index}]" if VARIABLES[self.variable] > 1 else self.variable


def values(frame: Sequence[float], variable: str) -> Sequence[float]:
    return frame[_STARTS[variable] : _STARTS[variable] + VARIABLES[variable]]


def drawn(seed: str) -> list[Frame]:
    """Each n twice at ordinary points, and once among zeros and ones. No shadow starts at 0."""
    random = Random(seed)

    def ordinary() -> float:
        return random.choice((-1, 1)) * random.randint(10, 200) / 100

    def special() -> float:
        return random.choice((0.0, 0.0, 1.0, -1.0, ordinary()))

    return [
        (*(draw() for _ in range(_POINT - 1)), n, *(ordinary() for _ in range(_POINT, SIZE)))
        for draw in (ordinary, ordinary, special)
        for n in range(LENGTH)
    ]


def plainer(frame: Frame, subject: Subject) -> list[Frame]:
    """Frames that are easier to check by hand, the easiest first, and then `frame`."""
    w_and_c = (5.0, 6.0, 7.0, 8.0, 3.0)
    xs = [(1.0, 2.0, 3.0, 4.0), (4.0, 3.0, 2.0, 1.0), (0.5, -1.5, 0.25, -0.75)]
    points = [(*x, a, *w_and_c) for x in xs for a in (1.5, -0.5)] + [frame[: _POINT - 1]]
    # A seed for one active input, beside the result's. In reverse mode the result's is enough.
    seeded = [one for one in _INPUTS if one[0] in subject.active]
    chosen = _OUTPUTS[-1:] * (subject.mode is Mode.REVERSE) + seeded
    lanes = [[*(float(one == other) for other in _INPUTS), 1.0] for one in chosen]
    seeds = [(0.0, *lane * WIDEST) for lane in lanes] + [frame[_POINT:]]
    return [(*point, frame[_POINT - 1], *seed) for point in points for seed in seeds]


def mismatch(
    subject: Subject, before: Frame, exact: Sequence[float], after: Sequence[float]
) -> Mismatch | None:
    tolerance = _F32_TOLERANCE if subject.program.has_f32 else _TOLERANCE
    for variable, index, right, size in _expected(subject, before, exact):
        got, allowed = after[_STARTS[variable] + index], tolerance * (size + 0.1)
        if not abs(got - right) <= allowed:
            return Mismatch(variable, index, right, allowed, got)
    return None


def _expected(
    subject: Subject, before: Frame, exact: Sequence[float]
) -> Iterator[tuple[str, int, float, float]]:
    """Each number that the call promises: its variable, its index, its value and its scale."""
    program = subject.program
    rows = [exact[at * _ROW : (at + 1) * _ROW] for at in range(len(_OUTPUTS))]
    for (name, index), row in zip(_OUTPUTS, rows, strict=True):
        if name in program.arguments or (name == RESULT and not program.drops_result):
            yield name, index, row[0], 1 + abs(row[0])
    if "w" in program.arguments:
        yield from (("w", at, value, 1) for at, value in enumerate(values(before, "w")))

    live = (*subject.active, RESULT)
    slopes = [
        (output, input_, row[1 + at], row[1 + len(_INPUTS) + at])
        for output, row in zip(_OUTPUTS, rows, strict=True)
        for at, input_ in enumerate(_INPUTS)
        if output[0] in live and input_[0] in live
    ]
    for lane in range(subject.width):
        sums: dict[tuple[str, int], tuple[float, float]] = {}
        for output, input_, slope, size in slopes:
            seeded, found = (input_, output) if subject.mode is Mode.FORWARD else (output, input_)
            seed = before[_STARTS[shadow(seeded[0], lane)] + seeded[1]]
            if seeded[0] == RESULT and not program.result_is_stored:
                seed = 1.0
            total, scale = sums.get(found, (0.0, 0.0))
            sums[found] = total + seed * slope, scale + abs(seed) * size
        yield from ((shadow(name, lane), index, *pair) for (name, index), pair in sums.items())
