"""What a ui test demands of the text that was printed: snapshots, annotations and patterns."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TypeVar

from harness.base.errors import Unsupported, did_you_mean
from harness.base.process import Outcome
from harness.base.text import head_and_tail, one_line
from harness.directives import Directive
from harness.job import Job
from harness.languages.rust import invocation
from harness.model import directive_values
from harness.model.results import Check, Evidence, Failure, Kind
from harness.modes import blessing
from harness.modes.output import annotations, diagnostics
from harness.modes.output.diagnostics import Level, Message
from harness.modes.output.normalise import Normaliser
from harness.modes.output.rust_regex import RustRegex
from harness.modes.output.snapshots import Snapshot
from harness.pipelines import rust
from harness.toolchains.model import parse_version
from harness.triage.signature import stable

T = TypeVar("T")

PATTERNS = ("error-pattern", "regex-error-pattern", "forbid-output")
_JSON_OUTPUT = re.compile(r"--(?:error-format[ =](?:pretty-)?|(?:output-)?format[ =])json")


class Expected:
    """Raises FileError on creation, so before any compile, for what the test gets wrong."""

    def __init__(self, job: Job) -> None:
        self._job, self._case, self._found = job, job.case, job.case.directives
        self._rustc = rust.require_rustc(job.toolchain)
        self._flags = self._found.flags("compile-flags")
        self._bits = "32bit" if 'target_pointer_width="32"' in self._rustc.cfg else "64bit"
        self._normalise = self._normaliser()
        self.recorder = blessing.Recorder(job)

        selectors = [name for name in (self._case.revision, self._case.level_name) if name]
        self._annotations = annotations.parse(self._case.text, self._found.path, selectors)
        if self._annotations and (bug := self._found.last("known-bug")):
            line = self._annotations[0].written_at
            raise self._found.error(bug, f"`known-bug` forbids the annotation at line {line}")
        self._optional = [self._level(item) for item in self._found.all("dont-require-annotations")]
        if "--color=always" in self._flags and not self._found.has("dont-check-compiler-stderr"):
            raise Unsupported("--color=always: the harness does not draw .svg snapshots")

    @property
    def picks_error_format(self) -> bool:
        return any(flag.startswith("--error-format") for flag in self._flags)

    def compiler_snapshots(self, outcome: Outcome) -> Check | None:
        """None if the test turns both off."""
        streams = [
            s for s in ("stderr", "stdout") if not self._found.has(f"dont-check-compiler-{s}")
        ]
        return self._snapshots("snapshot", "the compiler's", outcome, streams) if streams else None

    def program_snapshots(self, outcome: Outcome) -> Check:
        return self._snapshots("run-snapshot", "the program's", outcome, ("stderr", "stdout"))

    def _snapshots(self, check: str, whose: str, outcome: Outcome, streams: Sequence[str]) -> Check:
        snapshots = []
        for stream in streams:
            text = outcome.stderr if stream == "stderr" else outcome.stdout
            if blessing.was_cut(outcome, text):
                return Check.of(check, blessing.too_long(f"{whose} {stream}"))
            extension = stream
            if check == "run-snapshot":
                extension = f"run.{stream}"
            elif stream == "stderr" and self._found.has("stderr-per-bitwidth"):
                extension = f"{self._bits}.stderr"
            if stream == "stderr" and not self.picks_error_format:
                text = diagnostics.rendered(text)
            text = self._apply_own_rules(stream, self._normalise(text))
            snapshots.append(self._snapshot(f"{whose} {stream}", text, extension))
        return Check.of(check, self.recorder.compare(*snapshots))

    def _snapshot(self, subject: str, text: str, extension: str) -> Snapshot:
        case = self._case

        def named(label: str | None) -> Path:
            return case.path.with_suffix(f".{label}.{extension}" if label else f".{extension}")

        return Snapshot(
            subject,
            text,
            named(case.label),
            fallback=named(case.revision) if case.label != case.revision else None,
            superseded=named(None) if case.revision else None,
            by_lines=self._found.has("compare-output-by-lines"),
        )

    def _apply_own_rules(self, stream: str, text: str) -> str:
        for item in self._found.all(f"normalize-{stream}", f"normalize-{stream}-{self._bits}"):
            text = self._apply_rule(item, text)
        return text

    def _apply_rule(self, item: Directive, text: str) -> str:
        rule = re.fullmatch(directive_values.NORMALISATION_RULE, item.value)
        assert rule  # discovery has refused any other
        replacement = rule[2].replace("\\n", "\n")
        return self._with_regex(item, rule[1], lambda regex: regex.replace_all(text, replacement))

    def _with_regex(self, item: Directive, pattern: str, use: Callable[[RustRegex], T]) -> T:
        try:
            return use(RustRegex(pattern))
        except ValueError as error:
            raise self._found.error(item, f"the pattern of `{item.name}` {error}") from None

    def annotations(self, outcome: Outcome) -> Check | None:
        """None for a known bug, whose messages are not worth annotating."""
        if self._found.has("known-bug"):
            return None
        reported = diagnostics.messages(self._searched(outcome), self._name_in_messages())
        messages = [replace(one, text=self._normalise(one.text)) for one in reported]
        failure = annotations.compare(self._annotations, messages, self._optional)
        if failure and self._found.has("dont-check-compiler-stderr"):  # no snapshot shows it
            failure = replace(failure, evidence=(*failure.evidence, _shown(outcome.stderr)))
        errors = [one for one in self._annotations if one.level is Level.ERROR]
        if not failure and errors and outcome.ok:
            summary = "an ERROR is annotated, but the test compiles"
            kind = Kind.ANNOTATION_MISMATCH
            failure = Failure(kind, f"{kind}: {summary}", summary, line=errors[0].written_at)
        failure = failure or self._pattern_in_place_of_annotation(messages)
        if not failure and blessing.was_cut(outcome, outcome.stderr):
            return Check.unchecked(
                "annotations", "the compiler's stderr was too long to keep whole"
            )
        return Check.of("annotations", failure)

    def _pattern_in_place_of_annotation(self, messages: Sequence[Message]) -> Failure | None:
        for item in self._found.all("error-pattern"):
            pattern = self._job.expand(item.value)
            holders = [one for one in messages if pattern in one.text]
            if holders:
                message = min(holders, key=lambda one: one.level is Level.RAW)
                mark = f"//~{'' if message.line else '?'} {message.level} {pattern}"
                place = f" at line {message.line}" if message.line else ""
                what = "an `error-pattern` occurs in a compiler message"
                kind, summary = Kind.ANNOTATION_MISMATCH, f"{what}; write `{mark}`{place} instead"
                return Failure(kind, f"{kind}: {what}", one_line(summary), line=item.line)
        return None

    def patterns(self, outcome: Outcome) -> Check | None:
        """`outcome` is the program's, if one ran. None if the test has no pattern."""
        if not (items := self._found.all(*PATTERNS)):
            return None
        text = self._searched(outcome)
        if wrong := next((item for item in items if not self._holds(item, text)), None):
            state = "occurs" if wrong.name == "forbid-output" else "does not occur"
            failure = Failure(
                Kind.CHECK_MISMATCH,
                f"{Kind.CHECK_MISMATCH}: {wrong.name} {state}: {stable(wrong.value)}",
                one_line(f"`{wrong.name}: {wrong.value}` {state} in the output"),
                evidence=(_shown(text),),
                line=wrong.line,
            )
            return Check.of("patterns", failure)
        if outcome.truncated and self._found.has("forbid-output"):
            return Check.unchecked("patterns", "the output was too long to keep whole")
        return Check.of("patterns", None)

    def _holds(self, item: Directive, text: str) -> bool:
        if item.name == "forbid-output":
            return self._job.expand(item.raw.rstrip()) not in text
        pattern = self._job.expand(item.value)
        if item.name == "error-pattern":
            return pattern in text
        return self._with_regex(item, pattern, lambda regex: regex.is_in(text))

    def _searched(self, outcome: Outcome) -> str:
        return (outcome.stdout if self._found.has("check-stdout") else "") + outcome.stderr

    def _level(self, item: Directive) -> Level:
        if item.value not in annotations.LEVELS:
            hint = (
                did_you_mean(item.value, annotations.LEVELS) or f"; choose from {', '.join(Level)}"
            )
            raise self._found.error(item, f"`{item.name}` cannot be `{item.value[:80]}`{hint}")
        return annotations.LEVELS[item.value]

    def _name_in_messages(self) -> PurePath:
        if not self._found.has("remap-src-base"):
            return self._case.path
        return invocation.FAKE_SOURCE_BASE / self._case.path.relative_to(self._case.suite)

    def _normaliser(self) -> Normaliser:
        sources = self._rustc.sysroot / "lib/rustlib"
        on_disk = {
            sources / "src/rust/library": "$SRC_DIR_REAL",
            sources / "rustc-src/rust/compiler": "$COMPILER_DIR_REAL",
            self._job.shared_folder: "$BUILD_DIR",
            self._job.folder: "$TEST_BUILD_DIR",
            self._case.path.parent: "$DIR",
        }
        # A downloaded rustc without rust-src keeps its commit in std's paths.
        prefixes = ("FAKE_PREFIX", self._rustc.commit)
        folders = {
            **{f"/rustc/{prefix}/library": "$SRC_DIR" for prefix in prefixes},
            **{f"/rustc/{prefix}/compiler": "$COMPILER_DIR" for prefix in prefixes},
            **{os.path.realpath(folder): name for folder, name in on_disk.items()},
            **{str(folder): name for folder, name in on_disk.items()},
            str(self._name_in_messages().parent): "$DIR",
        }
        all_flags = " ".join([*self._flags, *self._found.flags("run-flags")])
        is_json = bool(_JSON_OUTPUT.search(all_flags))
        return Normaliser(folders, is_json, parse_version(self._rustc.release) < (1, 99))


def _shown(output: str) -> Evidence:
    return Evidence("the output", head_and_tail(diagnostics.rendered(output)) or "(empty)")
