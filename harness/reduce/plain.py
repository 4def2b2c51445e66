"""A reduced test as a program that needs no harness, tried in a real linked build."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.base.errors import FileError, Unsupported
from harness.job import Failed, Job
from harness.model.drafts import Showing
from harness.model.registry import Mode
from harness.pipelines.build import Build
from harness.reduce import builds, pinning, probing, showing
from harness.reduce.builds import BuildBug
from harness.reduce.numbers import NumberBug
from harness.reduce.pinning import Linked
from harness.reduce.probing import Bench, Pinned


@dataclass(frozen=True)
class Plain:
    code: str
    # For a shell, on any machine.
    command: str
    linked: Linked
    job: Job


def program(bench: Bench, pinned: Pinned) -> Plain | str:
    """Or why there is none. The first that fails when it is linked, or else the first."""
    job, draft = pinned.job, pinned.step.draft
    editor, found = probing.editor_of(job), []
    assert editor
    try:
        for build, call in _calls(pinned):
            made = editor.with_main(job, build, draft, call)
            own = bench.job(probing.text_of(made), f"main{draft.suffix}", Mode.CODEGEN)
            linked = pinning.try_linked(own, in_compiler=isinstance(pinned.step.bug, BuildBug))
            if linked.fails and call.claim and "got " not in linked.output:
                linked = Linked(False, "Its `main` fails in another way in a linked build.")
            found.append(Plain(made.code, editor.command(own), linked, own))
            if linked.fails:
                return found[-1]
    except (Unsupported, Failed, FileError) as why:
        return str(why)
    return found[0] if found else "no single call could be made to show it"


def _calls(pinned: Pinned) -> Iterator[tuple[Build, Showing]]:
    bug = pinned.step.bug
    name = (
        bug.derivative
        if isinstance(bug, BuildBug)
        else bug.name
        if isinstance(bug, NumberBug)
        else ""
    )
    for build, _, function, derivative in builds.declared(pinned.job, name):
        if isinstance(bug, NumberBug) and bug.seen:
            yield from ((build, call) for call in showing.of_sighting(bug.seen))
        elif call := showing.of_any_call(function, derivative):
            yield build, call
        return
