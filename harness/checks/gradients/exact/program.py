"""A driver's entries, run by the IR interpreter from the module that Enzyme was given."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.base import limits
from harness.base.errors import Unsupported
from harness.ir import reader
from harness.ir.interpreter import runtime, slopes
from harness.ir.interpreter.machine import Machine, Undefined
from harness.ir.interpreter.memory import Memory, WatchedMemory
from harness.ir.interpreter.module import Module
from harness.ir.interpreter.trace import OutOfSteps, Trace
from harness.ir.interpreter.values import (
    Decision,
    Declined,
    Node,
    Test,
    Trapped,
    Value,
    comparisons,
)
from harness.job import Failed, Job
from harness.model.signatures import entry_symbol
from harness.pipelines.build import Build

# To take a number and to use it, at the least.
_STEPS_PER_NUMBER = 12


@dataclass(eq=False)
class Run(Trace):
    """One call of an entry."""

    inputs: Sequence[Node] = ()
    outputs: list[Value] = field(default_factory=list)
    # Why it did not return.
    stop: Declined | Trapped | None = None
    taken: int = 0
    # The decisions before the last number is taken, and after the first is given, are the entry's.
    first: int = 0
    last: int | None = None

    @cached_property
    def _own(self) -> range:
        """The positions of the function's decisions, without the ends of the entry's loops."""
        if self.taken < len(self.inputs) and not isinstance(self.stop, Trapped):
            return range(0)
        sites = [site for site, _, _ in self.decisions]
        start, end = self.first, len(sites) if self.last is None else self.last
        before, after = {*sites[:start]}, {*sites[end:]}
        while start < end and sites[start] in before:
            start += 1
        while start < end and sites[end - 1] in after:
            end -= 1
        return range(start, end)

    @cached_property
    def path(self) -> list[Decision]:
        """The function's decisions, but for the selects that reach no output and no branch."""
        unused = set()
        if self.selected and not self.stop:
            tests = comparisons(
                [self.decisions[at][2] for at in self._own if at not in self.selected]
            )
            used = set(
                slopes.history([*self.outputs, *(x for test in tests for x in test.operands)])
            )
            unused = {at for at, result in self.selected.items() if result not in used}
        return [self.decisions[at] for at in self._own if at not in unused]

    @cached_property
    def compared(self) -> list[Test]:
        return list(comparisons([self.decisions[at][2] for at in self._own]))

    @cached_property
    def history(self) -> list[Node]:
        """Every number that an output or the path depends on."""
        operands = (x for test in self.compared for x in test.operands)
        return slopes.history([*self.outputs, *operands, *self.jumps])


def _take(run: Run, *_: Value) -> Node:
    run.memory.note_input()
    run.taken, run.first = run.taken + 1, len(run.decisions)
    return run.inputs[run.taken - 1]


def _buffer(run: Run, size: Value) -> int:
    address = runtime.allocate(run, size)
    run.memory.note_input()
    return address


def _give(run: Run, number: Value) -> None:
    run.last = len(run.decisions) if run.last is None else run.last
    run.outputs.append(number)


_HOST: dict[str, Callable[..., Value]] = {
    "gradcheck_take": _take,
    "gradcheck_swap": _take,
    "gradcheck_give": _give,
    "gradcheck_buffer": _buffer,
}


class Program:
    def __init__(self, locate: Callable[[], Path], fuller: "Program | None" = None) -> None:
        """`locate` gives the module's text, when it is first needed. It may raise Unsupported.

        `fuller` is a copy that may define more of the library. It takes over if that is needed.
        """
        self._locate, self._fuller = locate, fuller
        self.path: Path | None = None
        self._machine: Machine | Declined | None = None
        self._is_prepared = False

    @staticmethod
    def of(job: Job, driver: Callable[[], Build], fuller: "Program | None" = None) -> "Program":
        """`driver` is not called unless something is run."""

        def locate() -> Path:
            if (module := job.language.enzyme_input(job, driver())) is None:
                raise Unsupported(f"`{job.toolchain.name}` does not show the IR before Enzyme")
            if module.path.suffix != ".bc":
                return module.path
            printed = module.path.with_suffix(".printed.ll")
            if (reading := reader.read(job.toolchain, module.path, printed, job.timeout)).text:
                return printed
            raise Unsupported(reading.unreadable or reading.broken)

        return Program(locate, fuller)

    def prepare(self, aside: Executor) -> None:
        """Has the module built meanwhile, for a run that is to come."""
        if not (self._machine or self._is_prepared):
            self._is_prepared = True
            self._locate = aside.submit(copy_context().run, self._locate).result

    @property
    def machine(self) -> Machine | Declined:
        # Python 3.11's cached_property would hold up every other test while this one builds.
        self._machine = self._machine or self._load()
        return self._machine

    def _load(self) -> Machine | Declined:
        try:
            self.path = self._locate()
        except (Unsupported, Failed) as error:
            return Declined(str(error))
        if self.path.stat().st_size > limits.CHECKED_IR_BYTES:
            return Declined(f"its IR is over {limits.in_units(limits.CHECKED_IR_BYTES)}")
        return Machine(Module(self.path.read_text("utf-8", "surrogateescape")), _HOST)

    @property
    def module(self) -> Module:
        """Only once something has run."""
        assert isinstance(self.machine, Machine)
        return self.machine.module

    def run(
        self,
        entry: int,
        call: Sequence[float],
        most_steps: int,
        watched: Collection[int] = (),
        filler: bytes = b"\0",
    ) -> Run:
        """`watched` are positions in `call`, for `WatchedMemory`; `filler` is for `Memory`."""
        if len(call) * _STEPS_PER_NUMBER > most_steps:
            return _refused(OutOfSteps())
        if isinstance(machine := self.machine, Declined):
            return _refused(machine)
        inputs, initial = [Node(float(number)) for number in call], machine.module.initial
        memory = (
            WatchedMemory(initial, [inputs[at] for at in watched])
            if watched
            else Memory(initial, filler)
        )
        run = Run(memory, most_steps, inputs=inputs)
        try:
            machine.run(entry_symbol(entry), run)
        except (Declined, Trapped) as stop:
            run.stop = stop.with_traceback(None)
        if isinstance(run.stop, Undefined) and run.stop.is_mangled and self._fuller:
            fuller, self._fuller = self._fuller, None
            if isinstance(fuller.machine, Machine):
                self._machine, self.path = fuller.machine, fuller.path
                return self.run(entry, call, most_steps, watched, filler)
        return run


def _refused(why: Declined) -> Run:
    return Run(Memory(lambda address: (b"", [])), 0, stop=why)
