"""Building a driver: edited copies of the crates that it needs changed, under their own flags."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.job import Job
from harness.languages.rust import building, calls, driver
from harness.languages.rust.cfg import text
from harness.languages.rust.crates import Crate
from harness.languages.rust.declarations import Declaration, attributed, mentions
from harness.languages.rust.files import (
    MENTIONS_FILES,
    Edit,
    Joined,
    blank,
    edited,
    literal,
    parse,
    tokens,
)
from harness.languages.rust.names import name_of
from harness.languages.rust.source import Source
from harness.model.signatures import Function
from harness.pipelines import rustc_flags
from harness.pipelines.build import Build, Call

# The interpreter reads this copy, so it must hold each generic function that it calls.
_FOR_READING = ("-Cdebuginfo=line-tables-only", "-Zshare-generics=no")
_EXPORTS = re.compile(rb"\b(?:no_mangle|export_name)\b")
_UPWARDS = re.compile(rb"(?:\.\./)+")


def build_driver(
    job: Job, build: Build, source: Source, functions: Sequence[Function], folder: Path, lines: bool
) -> Build:
    own = source.crates[-1][0]
    entries = list(driver.entries(source, functions))
    edits: dict[Crate, list[Edit]] = {own: []}
    named: dict[Crate, set[Crate]] = {own: set()}
    for site, entry in entries:
        assert site.access
        home = site.access.site.crate.original
        for crate, edit in ((home, entry), *site.access.edits):
            edits.setdefault(crate, []).append(edit)
        named.setdefault(home, set()).update(site.access.named)
    holders = [crate for crate in named if crate.alias]
    named[own].update(holders)
    wanted = {driver.own_name(one) for function in functions for one in function.derivatives}

    flags = ["--cap-lints=allow", *(_FOR_READING if lines else ())]
    dispatch = driver.dispatch(len(entries), [crate.alias for crate in holders])
    rebuilt: dict[Crate, Call] = {}
    for crate, declared in source.crates:
        if crate not in edits and rebuilt.keys().isdisjoint(crate.externs.values()):
            continue
        call = _using(crate, named.get(crate, set()), rebuilt)
        is_library = bool(crate.alias) or _lacks_std(crate)
        place = folder / (crate.alias or "gradcheck_crate") if is_library else folder
        place.mkdir(parents=True, exist_ok=True)
        if crate in edits:
            changes = [*edits[crate], *_leaving_out(crate, declared, wanted)]
            ending = driver.support(changes) + ("" if is_library else dispatch)
            call = _copied(call, crate.joined, changes, ending, place)
        call = calls.adding(calls.without(call, "--cap-lints"), *flags)
        if is_library:
            call = _as_library(call, has_entries=crate in named)
            rebuilt[crate] = calls.adding(call, "--out-dir", str(place))
            if not (library := job.compile(replace(rebuilt[crate], output=place / "rlib"))).ok:
                return library
    if own in rebuilt:
        (path := folder / "driver.rs").write_text(
            driver.dispatch(len(entries), ["gradcheck_crate"])
        )
        call = calls.without(calls.of_source(call, path), "--crate-type", "--crate-name")
        call = calls.adding(call, f"--extern=gradcheck_crate={calls.library(rebuilt[own])}")
    if building.NO_MAIN not in call.arguments and (own in rebuilt or not _has(own, "no_main")):
        call = calls.adding(call, building.NO_MAIN)  # nothing that only `main` uses is compiled
    like = replace(build, call=call, libraries=() if rebuilt else build.libraries)
    make = building.to_reading if lines else building.to_driver
    return make(job, like, folder / f"{own.joined.path.stem}.out.ll")


def _has(crate: Crate, attribute: str) -> bool:
    if attribute.encode() not in crate.joined.code:
        return False
    return any(meta.name == attribute for meta in crate.configuration.attributes(crate.root))


def _lacks_std(crate: Crate) -> bool:
    """Then it stays a library, since with std in sight `x.sin()` would be another function."""
    return _has(crate, "no_std") and b"panic_handler" not in crate.joined.code


def _as_library(call: Call, has_entries: bool) -> Call:
    call = calls.adding(calls.without(call, "--crate-type"), "--crate-type=rlib")
    if not has_entries:
        return call
    # Its own build may have left the derivatives to the crate that calls them.
    added = ["-Zautodiff=Enable"] * ("Enable" not in rustc_flags.autodiff(call.arguments))
    return calls.adding(calls.without(call, "-Cprefer-dynamic"), "-Clto=fat", *added)


def _using(crate: Crate, named: set[Crate], rebuilt: Mapping[Crate, Call]) -> Call:
    """Its call, with the crates that its entries name, and the new builds of those that it uses."""

    def library(other: Crate) -> Path:
        assert other.call
        return calls.library(rebuilt.get(other, other.call))

    assert crate.call
    externs = dict(calls.externs(crate.call))
    externs |= {name: str(library(one)) for name, one in crate.externs.items() if one in rebuilt}
    externs |= {one.alias: str(library(one)) for one in sorted(named, key=lambda one: one.alias)}
    return calls.adding(
        calls.without(calls.of_source(crate.call), "--extern"),
        *(
            f"--extern={name}={file}" if file else f"--extern={name}"
            for name, file in externs.items()
        ),
        *(f"-Ldependency={library(one).parent}" for one in rebuilt),
    )


def _leaving_out(crate: Crate, declared: Sequence[Declaration], wanted: set[str]) -> Iterator[Edit]:
    """Keeps the other derivatives from rustc and Enzyme, which one of them may crash."""
    code, others = crate.joined.code, {one.name for one in declared} - wanted
    for one in declared:
        if one.name in others and one.attribute and len([*mentions(crate, one.name)]) == 1:
            yield blank(one.attribute)
    exports = [*tokens(crate.root, code, _EXPORTS)]
    # A function is compiled only if an entry reaches it, or if it is exported.
    callers = _callers(crate, others) if exports and others else set()
    for token in exports:
        attribute, item = attributed(token)
        if attribute and item and name_of(item) in (*callers, "main"):
            yield blank(attribute)


def _callers(crate: Crate, called: set[str]) -> set[str]:
    """The functions that may lead to one of those, going by names alone."""
    words = [
        (name_of(node), set(re.findall(r"\w+", text(node.child_by_field_name("body")))))
        for node in parse(crate.joined.code)
        if node.type == "function_item"
    ]
    found = set(called)
    while more := {name for name, used in words if used & found} - found:
        found |= more
    return found - called


def _copied(call: Call, joined: Joined, edits: Sequence[Edit], ending: str, folder: Path) -> Call:
    """Writes the edited crate into `folder`, and gives the call that compiles it there."""
    if joined.repeats or not MENTIONS_FILES.search(joined.texts[joined.path]):
        path = folder / joined.path.name
        path.write_bytes(edited(joined.code, edits) + ending.encode())
        return calls.of_source(call, path)
    # File for file, so that panics and debug information have the true lines.
    shutil.rmtree(top := folder / "sources", ignore_errors=True)

    def copy(path: Path) -> Path:
        return top / path.relative_to(path.anchor)

    by_file: dict[Path, list[Edit]] = {path: [] for path in joined.texts}
    for edit in edits:
        path, start = joined.origin(edit.start)
        # A file may end in a comment.
        new = "\n" * (start == len(joined.texts[path])) + edit.text
        by_file[path].append(Edit(start, start + edit.end - edit.start, new))
    for path, edit in joined.includes:
        by_file[path].append(replace(edit, text=literal(copy(Path(edit.text)))))
    for path, own in by_file.items():
        copy(path).parent.mkdir(parents=True, exist_ok=True)
        copy(path).write_bytes(
            edited(joined.texts[path], own) + ending.encode() * (path == joined.path)
        )
    for real in _folders_in_reach(joined):
        for name in set(os.listdir(real)) - set(os.listdir(copy(real))):
            (copy(real) / name).symlink_to(real / name)
    return calls.adding(calls.of_source(call, copy(joined.path)), f"--remap-path-prefix={top}=/")


def _folders_in_reach(joined: Joined) -> set[Path]:
    """Those in which a macro or `include_str!` may look for a file that was not copied."""
    found: set[Path] = set()
    for path, code in joined.texts.items():
        upwards = max((len(run) // len("../") for run in _UPWARDS.findall(code)), default=0)
        found.update(path.parents[: upwards + 1])
        found.update(one for one in path.parents if one.is_relative_to(joined.path.parent))
    return found
