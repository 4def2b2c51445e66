"""Which of a function's branches some points reach, and where the others are in the source."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from harness.base import limits
from harness.checks.gradients.exact.program import Program, Run
from harness.ir import text as ir_text
from harness.ir.interpreter.places import Place, Places
from harness.ir.interpreter.trace import OutOfSteps
from harness.ir.interpreter.values import Declined, Site, Trapped

Way = tuple[Site, int]
_LIBRARY = re.compile(
    r"/rustc/|(?:^|/)library/(?:core|alloc|std)/|^/rust/deps/|/registry/src/|/usr/include/|/include/c\+\+/"
)
_DRIVER = "gradcheck_"


@dataclass(frozen=True, order=True)
class Branch:
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line} in {self.function}"


@dataclass(frozen=True)
class Coverage:
    """It counts each way out of each branch that was come to, but for those that only panic."""

    reached: int = 0
    total: int = 0
    unreached: tuple[Branch, ...] = ()
    # Why the count is missing or partial, or why the branches cannot be named.
    unmeasured: str = ""


class Reach:
    """The ways that a function's runs have taken."""

    def __init__(self, program: Program, entry: int) -> None:
        self._program, self._entry = program, entry
        self.ways: set[Way] = set()
        # Those that took a new way.
        self._calls: list[Sequence[float]] = []
        # Why a run could not be followed to its end.
        self._obstacle: Declined | None = None

    def add(self, call: Sequence[float], run: Run) -> None:
        if isinstance(run.stop, Trapped):
            return
        if self._obstacle is None or (run.stop and isinstance(self._obstacle, OutOfSteps)):
            self._obstacle = run.stop
        new = {(site, way) for site, way, _ in run.path} - self.ways
        if new or not (self._calls or run.stop):
            self._calls.append(call)
        self.ways |= new

    def absorb(self, other: "Reach") -> None:
        """`other` is of the same entry of the same program."""
        self.ways |= other.ways
        self._calls += other._calls
        self._obstacle = self._obstacle or other._obstacle

    def _possible(self) -> list[Way]:
        sites = {site for site, _ in self.ways if len(site.ways) > 1 and not site.is_implicit}
        return [(site, way) for site in sites for way in site.ways]

    def needs_lines(self, test: str) -> bool:
        """Whether `coverage` will run the copy with line tables."""
        is_the_test = self._program.path and self._program.path.name == test
        return bool(self._calls) and not is_the_test and not self.ways.issuperset(self._possible())

    def coverage(self, test: str, with_lines: Program) -> Coverage:
        """`test` is the test file's name. The copy is built only if a branch must be named."""
        if not self._calls:
            return Coverage(unmeasured=str(self._obstacle or "no point was in the domain"))
        possible = self._possible()
        found = Coverage(len(self.ways.intersection(possible)), len(possible))
        if self.needs_lines(test):
            found = self._on_a_copy(with_lines, found)
        elif found.reached < found.total:
            found = self._by_place(lambda site, _: self._in_the_module(site, test))
        # Where all was reached, it is no loss that a large point was not followed.
        if self._obstacle and (found.unreached or not isinstance(self._obstacle, OutOfSteps)):
            return replace(found, unmeasured=f"at some point {self._obstacle}")
        return found

    def _on_a_copy(self, with_lines: Program, counted: Coverage) -> Coverage:
        copy = Reach(with_lines, self._entry)
        for call in self._calls:
            copy.add(call, with_lines.run(self._entry, call, limits.SECOND_OPINION_STEPS))
        if not copy._calls:
            return replace(counted, unmeasured=f"on the copy with line tables, {copy._obstacle}")
        if not (places := Places(with_lines.module.text)):
            return replace(counted, unmeasured="the compiler gave no line tables")

        def place_of(site: Site, way: int) -> Place | None:
            """A branch of the library's counts where it alone leads to the user's code."""
            near = (*places.of(site.places), *places.of(site.beyond.get(way, ())))
            return next(filter(_is_the_user_s, near), None)

        return copy._by_place(place_of)

    def _in_the_module(self, site: Site, test: str) -> Place | None:
        line = self._program.module.text.count("\n", 0, site.offset)
        place = Place(test, line, 0, ir_text.readable(site.function), site.function)
        return place if _is_the_user_s(place) else None

    def _by_place(self, place_of: Callable[[Site, int], Place | None]) -> Coverage:
        """The copies that inlining and unrolling make of a branch count as one."""
        ways: dict[tuple[Place, int], bool] = {}
        for site, way in self._possible():
            if place := place_of(site, way):
                ways[place, way] = ways.get((place, way), False) or (site, way) in self.ways
        missed = {
            Branch(PurePath(place.file).name, place.line, place.function)
            for (place, _), is_reached in ways.items()
            if not is_reached
        }
        return Coverage(sum(ways.values()), len(ways), tuple(sorted(missed)))


def _is_the_user_s(place: Place) -> bool:
    return not _LIBRARY.search(place.file) and _DRIVER not in place.function + place.symbol
