"""The `filecheck` package's matcher, with LLVM's rules wherever the two part.

The package gives the operations, the input with its ranges, and the matcher's state. Its `run`
prints and picks an exit status, so it is never called.
"""

import time
from bisect import insort

from filecheck.finput import FInput, InputRange
from filecheck.matcher import Matcher
from filecheck.ops import CheckOp, Subst
from filecheck.options import Options

from harness.base import limits
from harness.base.errors import FileError, Unsupported
from harness.base.text import one_line
from harness.filecheck import flags, parser
from harness.filecheck.mismatch import Job, Mismatch, Problem, empty_ir, explain
from harness.filecheck.numeric import Number
from harness.filecheck.search import Found, Search
from harness.model.results import Failure

_NEWLINES_SKIPPED = {"SAME": 0, "NEXT": 1, "EMPTY": 1}


def judge(job: Job) -> Failure | None:
    """Raises Unsupported rather than guess."""
    settings = flags.interpret(job.arguments, job.test)
    operations = parser.parse(job, settings)
    try:
        ir = job.read_ir().replace("\r\n", "\n")
    except FileError as error:
        raise Unsupported(f"the IR is out of reach ({error.cause})") from None
    if not ir and not settings.allow_empty:
        return empty_ir()
    if "\r" in ir or "\0" in ir:
        raise Unsupported("the IR holds a carriage return or a NUL")
    ir = ir if settings.strict_whitespace else parser.squeeze(ir)
    try:
        _Matcher(job, settings, ir).judge(operations)
    except _Stop as stop:
        return explain(stop.mismatch, job)
    return None


class _Stop(Exception):
    def __init__(self, mismatch: Mismatch) -> None:
        self.mismatch = mismatch


class _Matcher(Matcher):  # type: ignore[misc]
    def __init__(self, job: Job, settings: flags.Settings, ir: str) -> None:
        options = Options(str(job.test), variables=dict(settings.variables))
        super().__init__(options, FInput(str(job.ir), ir, range=InputRange(0, len(ir))), None)
        self._settings = settings
        self._deadline = time.monotonic() + job.timeout
        # The spans, in order, that the current run of CHECK-DAGs has taken.
        self._taken: list[tuple[int, int]] = []

    def judge(self, operations: list[CheckOp]) -> None:
        """A block of checks sees the input up to the end of the label that closes it."""
        size = len(self.file.content)
        block: list[CheckOp] = []
        start = 0
        for op in operations:
            block.append(op)
            if op.name == "LABEL":
                end = self._expect(op, InputRange(start, size)).end
                self._judge_block(block, InputRange(start, end))
                block, start = [], end
                if self._settings.enable_var_scope:
                    self.purge_variables()
        self._judge_block(block, InputRange(start, size))
        self._apply_nots(size)

    def _judge_block(self, block: list[CheckOp], within: InputRange) -> None:
        self.file.range = within
        for op in block:
            if op.name == "DAG":
                self.check_dag(op)
                continue
            self._end_dags()
            if op.name == "NOT":
                self.enqueue_not(op)
            else:
                self._match_in_order(op)
        self._end_dags()

    def _match_in_order(self, op: CheckOp) -> None:
        start = self.file.range.start
        first = last = self._expect(op, self.file.range)
        for _ in range(op.count - 1 if op.name == "COUNT" else 0):
            last = self._expect(op, InputRange(last.end, self.file.range.end))
        allowed = _NEWLINES_SKIPPED.get(op.name)
        if allowed is not None and self.file.content.count("\n", start, first.start) != allowed:
            raise self._stop(Problem.WRONG_LINE, op, start, first.start)
        self._apply_nots(first.start)
        self.file.move_to(last.end)

    def check_dag(self, op: CheckOp) -> None:
        found = self._expect(op, self.file.range)
        for start, end in self._taken:
            if found.start < end:
                if found.end <= start or self._settings.allow_deprecated_dag_overlap:
                    break
                found = self._expect(op, InputRange(end, self.file.range.end))
        insort(self._taken, (found.start, found.end))

    def _end_dags(self) -> None:
        if self._taken:
            self._apply_nots(self._taken[0][0])
            self.file.move_to(max(end for _, end in self._taken))
            self._taken.clear()

    def _apply_nots(self, end: int) -> None:
        for op in self.ctx.negative_matches_stack:
            self.check_not(op, InputRange(self.ctx.negative_matches_start, end))
        self.ctx.negative_matches_stack.clear()
        self.ctx.negative_matches_start = None

    def check_not(self, op: CheckOp, search_range: InputRange) -> None:
        if found := self._find(op, search_range):
            raise self._stop(Problem.FORBIDDEN, op, None, found.start)

    def _expect(self, op: CheckOp, within: InputRange) -> Found:
        if not (found := self._find(op, within)):
            raise self._stop(Problem.NOT_FOUND, op, within.start)
        self.ctx.live_variables.update(found.variables)
        return found

    def _find(self, op: CheckOp, within: InputRange) -> Found | None:
        deadline = min(self._deadline, time.monotonic() + limits.PATTERN_SECONDS)
        try:
            search = Search(op, self.ctx.live_variables, self._settings, deadline)
            found: Found | None = self.file.find_between(search, within)
        except KeyError:
            raise self._stop(Problem.UNDEFINED, op) from None
        except OverflowError:
            raise self._stop(Problem.OVERFLOW, op) from None
        except (TimeoutError, MemoryError):
            raise Unsupported(f"on line {op.source_line}, the search takes too long") from None
        except Unsupported as cause:
            raise Unsupported(f"on line {op.source_line}, {cause}") from None
        return found

    def _stop(
        self, problem: Problem, op: CheckOp, start: int | None = None, found: int | None = None
    ) -> _Stop:
        start, found = (
            None if offset is None else self.file.content.count("\n", 0, offset) + 1
            for offset in (start, found)
        )
        used = [part.variable for part in op.uops if isinstance(part, Subst)]
        used += [name for part in op.uops if isinstance(part, Number) for name in part.uses]
        known = self.ctx.live_variables
        values = tuple(
            one_line(f'with "{name}" equal to "{known[name]}"') for name in used if name in known
        )
        return _Stop(Mismatch(problem, op.arg, op.source_line or None, start, found, values))
