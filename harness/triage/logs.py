"""Reading the failures out of a pasted log or a CI log of any size."""

import codecs
import io
from dataclasses import dataclass, field, replace

from harness.model.results import Kind
from harness.triage import runners, scan, wrappers
from harness.triage.ledger import (
    MOST_FAILURES,
    Entry,
    Ledger,
    passed_over,
    unexplained,
    why_it_failed,
)
from harness.triage.rules import Role
from harness.triage.runners import Act, News, Runner
from harness.triage.scan import Finding

__all__ = ["MOST_FAILURES", "Entry", "Triage", "triage"]

_LONGEST_HEADING = 1000
# Of one test's output, or of a run that may yet turn out to have passed.
_MOST_HELD = 200
_MOST_FRAMES = 200
# Vague words this many lines from a failure are about that one.
_ADJOINING = 3
# How much of a line tells that it repeats a summary.
_START = 100


@dataclass(frozen=True, slots=True)
class Triage:
    entries: tuple[Entry, ...]
    # Failures met after MOST_FAILURES distinct ones.
    left_out: int = 0


def triage(log: io.BufferedReader) -> Triage:
    is_utf16 = log.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    text = io.TextIOWrapper(log, "utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    reader = _Reader()
    for number, whole in wrappers.unwrapped(text, reader.knows):
        if whole.startswith('{"'):
            for line in scan.rendered(whole):
                reader.read(number, line.strip())
        else:
            reader.read(number, whole)
    text.detach()
    return reader.finish()


@dataclass(slots=True)
class _Test:
    """The test whose output is being read."""

    news: News
    line: int
    found: dict[str, Finding] = field(default_factory=dict)


class _Reader:
    """Lays each failure to its test, and forgets what tests that passed have printed."""

    def __init__(self) -> None:
        self._scanner, self._ledger = scan.Scanner(), Ledger()
        self._test: _Test | None = None
        self._list: News | None = None
        # Within a run of libtest's, whose verdicts come after the output: what may be forgotten.
        self._held: list[tuple[str, Finding]] | None = None
        self._summaries: dict[Kind, Finding] = {}
        # The first since anything was said to have gone well.
        self._rumour: Finding | None = None
        self._troubled_up_to = 0
        # How this harness's summaries start. Its details and CI annotations repeat them.
        self._told: set[str] = set()

    def knows(self, line: str) -> bool:
        return bool(runners.news(line)) or self._scanner.knows(line)

    def read(self, number: int, line: str) -> None:
        news = runners.news(line[:_LONGEST_HEADING])
        if news and not self._is_quoted(news):
            self._follow(number, news)
            if news.rest:
                self._scanner.read(number, news.rest)
        elif self._list and self._is_listed(self._list, line):
            self._listed(number, self._list, line[:_LONGEST_HEADING])
        elif not news and not (self._told and line[:_START].partition("%0A")[0] in self._told):
            self._list = None
            self._scanner.read(number, line)
        if self._scanner.found:
            self._collect()

    def finish(self) -> Triage:
        self._scanner.finish()
        self._collect()
        if self._test:
            # The output was cut short, so what follows it in the paste may be anything.
            for one in passed_over([*self._test.found.values()]):
                self._ledger.add(one)
            if self._test.news.passed:
                self._test.news = replace(self._test.news, name="", word="")
        self._close()
        self._release()
        rumours = [self._rumour] if self._rumour else []
        left = unexplained([*self._summaries.values(), *rumours], self._ledger.kinds)
        for finding in dict.fromkeys(left + rumours):
            self._ledger.add(finding)
        return Triage(self._ledger.entries(), self._ledger.left_out)

    def _is_quoted(self, news: News) -> bool:
        """nextest and lit show a test's output, which may be another runner's."""
        if self._test is None:
            return False
        around = self._test.news
        if around.word == "successes":
            return news.word == "stdout"
        is_inner = news.runner in (Runner.LIBTEST, Runner.HARNESS, Runner.OTHER)
        return is_inner and around.runner in (Runner.NEXTEST, Runner.LIT)

    def _is_listed(self, heading: News, line: str) -> bool:
        """This harness goes on to the details, which repeat the failure."""
        return bool(line) and (heading.runner is Runner.HARNESS or not self._scanner.knows(line))

    def _follow(self, number: int, news: News) -> None:
        self._scanner.finish()
        self._collect()
        self._list = news if news.act is Act.LISTS else None
        test = self._test
        if news.runner is Runner.OTHER:
            self._rumour = None
            return
        if test and news.act is Act.JUDGES and not news.name:
            news = test.news = replace(test.news, word=news.word, act=Act.JUDGES, rest="")
        elif (
            test and news.act is Act.OPENS and test.news.name == news.name and news.word != "stdout"
        ):
            # A second heading only repeats the first, unless it brings the verdict.
            if not test.news.word or news.passed:
                test.news = news
            return
        self._close()
        if news.act is Act.OPENS:
            self._test = _Test(news, number)
        elif news.act is Act.JUDGES and news.failed:
            self._ledger.fails(news.name, _stand_in(news, number))
            if news.told and len(self._told) < 2 * MOST_FAILURES:
                self._told |= {news.told[:_START], news.told.partition(": ")[2][:_START]} - {""}
        elif news.act is Act.JUDGES and self._held:
            self._held = [held for held in self._held if held[0] != news.name]
        elif news.act is Act.SUCCEEDS:
            self._held = None if news.runner is Runner.LIBTEST else self._held
            self._rumour = None
        elif news.act is Act.CLOSES and news.failed:
            self._release()
            self._keep(replace(_stand_in(news, number), role=Role.SUMMARY))
        elif news.act is Act.BEGINS:
            self._release()
            self._held = []

    def _listed(self, number: int, heading: News, line: str) -> None:
        if not (name := runners.listed(heading, line)):
            return
        found = _stand_in(replace(heading, name=name), number)
        if not heading.told.startswith(f"{found.kind}: "):
            self._ledger.fails(name, found)
        elif not self._ledger.is_explained(name):
            # This harness heads its list with the very signature.
            found = self._ledger.stand_in(name) or found
            self._ledger.add(replace(found, signature=heading.told), name)

    def _collect(self) -> None:
        for found in self._scanner.found:
            found = replace(found, text=(), frames=found.frames[:_MOST_FRAMES])
            if self._test and len(self._test.found) < _MOST_HELD:
                self._test.found.setdefault(f"{found.role} {found.signature}", found)
            else:
                self._keep(found)
        self._scanner.found.clear()

    def _keep(self, found: Finding) -> None:
        """For what is in no test's output."""
        if found.role is Role.SUMMARY:
            self._summaries.setdefault(found.kind, found)
            return
        if found.role is Role.RUMOUR:
            if not self._rumour and found.line > self._troubled_up_to:
                self._rumour = found
            return
        if found.role is Role.TROUBLE:
            self._troubled_up_to = found.line + _ADJOINING
        follows = self._rumour and 0 < found.line - self._rumour.line <= _ADJOINING
        if follows and found.kind in scan.CRASH_KINDS:
            self._rumour = None
        is_test = self._held is not None or "::" in found.test
        self._record(found.test if is_test else "", found)

    def _record(self, test: str, found: Finding) -> None:
        if self._held is None:
            self._ledger.add(found, test)
            return
        self._held.append((test, found))
        if len(self._held) > _MOST_HELD:
            self._release()
            self._held = []

    def _release(self) -> None:
        for test, found in self._held or ():
            self._ledger.add(found, test)
        self._held = None

    def _close(self) -> None:
        test, self._test = self._test, None
        if test is None or test.news.passed:
            return
        name, found = test.news.name, [*test.found.values()]
        if not test.news.failed:
            found = [one for one in found if one.role is not Role.RUMOUR]
        # libtest's names recur from one program to the next. The others show a failure twice.
        if test.news.runner is Runner.LIBTEST or not self._ledger.is_explained(name):
            for cause in why_it_failed(found):
                if test.news.failed:
                    self._ledger.add(cause, name)
                else:
                    self._record(name, cause)
        if test.news.failed:
            self._ledger.fails(name, _stand_in(test.news, test.line))


def _stand_in(news: News, line: int) -> Finding:
    cause = news.cause()
    kind = cause.kind or Kind.UNRECOGNISED
    return Finding(kind, f"{kind}: {cause.identity}", cause.summary, (), cause.vague, line, ())
