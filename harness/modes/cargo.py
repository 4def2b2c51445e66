"""Cargo mode: every derivative of a package must have the right numbers (docs/cargo.md)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness import cases, checks
from harness.base import files
from harness.base.errors import FileError, Unsupported, did_you_mean
from harness.checks import drift
from harness.job import Findings, Job
from harness.languages.cargo import building, crates, requests
from harness.languages.cargo.crates import Crate, Package
from harness.languages.cargo.requests import Placed, Scattered
from harness.model import requests as values
from harness.model.registry import Extra, Mode
from harness.model.results import Check, CheckState, Failure, Judged, Kind

_NAME = Extra.GRADCHECK.value
_WORST_FIRST = (CheckState.FAILED, CheckState.UNCHECKED, CheckState.PASSED)


def judge(job: Job) -> Findings:
    with building.session(job, job.case.path) as cargo:
        package = crates.build(cargo)
        names = [_names(_job_for(job, crate, at, ()), crate) for at, crate in _each(package)]
        for prefix, site in package.in_macros:
            own = (names[at] for at, crate in _each(package) if crate.prefix == prefix)
            if not any(site.name in known for known in own):
                package.lacks(package.left_out, prefix, frozenset({site}))
        try:
            routes = _routes(job, package, names)
        except FileError as error:
            return Findings(failure=replace(Failure.of_file(error), line=None))
        parts = [
            _check(_job_for(job, crate, at, routes[at]), crate)
            for at, crate in _each(package)
            if names[at]
        ]
    return _conclude(job, package, parts)


def _each(package: Package) -> Iterator[tuple[int, Crate]]:
    return enumerate(package.crates)


def _job_for(job: Job, crate: Crate, number: int, asked: Sequence[Placed]) -> Job:
    """A job for the crate as a Rust test of its own, under --gradcheck."""
    root = crate.target.root
    shared = [item for item in job.case.directives if item.name in ("timeout", "exec-env")]
    case = replace(
        job.case,
        path=root,
        place=replace(job.case.place, mode=Mode.CODEGEN),
        directives=Scattered(cases.shown(root), (*shared, *asked)),
        text=files.read_text(cases.shown(root)),
    )
    (folder := job.folder / f"{number}-{crate.target.name}").mkdir(exist_ok=True)
    options = replace(job.options, extras=(Extra.GRADCHECK,))
    return replace(job, case=case, options=options, folder=folder)


def _names(job: Job, crate: Crate) -> set[str]:
    """All that a directive may call its derivatives."""
    source = job.language.derivatives(job, crate.build)
    driven = [one.names for function in source.functions for one in function.derivatives]
    spellings = (*driven, *(one.names for one in source.undriven))
    return {name.partition("::<")[0] for names in spellings for name in names}


def _routes(job: Job, package: Package, names: Sequence[set[str]]) -> list[list[Placed]]:
    """For each crate, its directives. Raises FileError for one that names no derivative."""
    routes: list[list[Placed]] = [[] for _ in package.crates]
    is_broken = any(failure.kind is Kind.COMPILE_ERROR for failure in package.failures)
    for item in requests.gather(job.case, (p for crate in package.crates for p in crate.files)):
        name = values.parse(item.value).generic
        homes = {crate.member.name for crate in package.crates if item.path in crate.files}
        takers = {}
        for at, crate in _each(package):
            if name is None:
                if crate.member.name in homes or not homes:
                    takers[at] = item
            elif name in names[at]:
                takers[at] = item
            elif (own := name.removeprefix(crate.prefix)) in names[at]:
                takers[at] = replace(item, value=item.value.replace(name, own, 1))
        # Of two derivatives with one name, it means the one in its own crate.
        nearest = [at for at in takers if name and item.path in package.crates[at].files]
        for at in nearest or takers:
            routes[at].append(takers[at])
        if name and not (takers or is_broken or name.rpartition("::")[2] in package.absent):
            hint = did_you_mean(name, {known for own in names for known in own})
            cause = f"`{_NAME}`: no derivative is called `{name}`{hint}"
            raise Scattered(item.path).error(item, cause)
    return routes


def _check(job: Job, crate: Crate) -> Findings:
    found = checks.run(job, crate.build, Extra.GRADCHECK)
    root = str(cases.shown(job.case.path))

    owners = {one.failure: one.name for one in found.derivatives}

    def named(failure: Failure | None) -> Failure | None:
        if failure and (name := owners.get(failure)) and failure.kind is Kind.WRONG_GRADIENT:
            signature, summary = (
                text.replace(name, crate.prefix + name, 1)
                for text in (failure.signature, failure.summary)
            )
            failure = replace(failure, signature=signature, summary=summary)
        # Its line would be taken for one of the manifest's.
        return failure and replace(crates.within(crate.variant, failure), line=None)

    derivatives = (
        replace(d, name=crate.prefix + d.name, path=d.path or root, failure=named(d.failure))
        for d in found.derivatives
    )
    own = (replace(check, failure=named(check.failure)) for check in found.checks)
    return replace(found, checks=tuple(own), derivatives=tuple(derivatives))


def _conclude(job: Job, package: Package, parts: Sequence[Findings]) -> Findings:
    unbuilt = (
        Judged(name, CheckState.UNCHECKED, reason="Cargo could not build its crate")
        for name in package.unbuilt
    )
    by_name: dict[str, Judged] = {}
    for one in (*(one for part in parts for one in part.derivatives), *unbuilt):
        by_name[one.name] = min(by_name.get(one.name, one), one, key=_rank)
    # A crash of Cargo's own build is told once, and as a derivative's where it is one.
    told = {one.failure.signature for one in by_name.values() if one.failure}
    others = {f.signature: f for f in package.failures if f.signature not in told}
    found = drift.conclude([*parts, *(Findings(failure=failure) for failure in others.values())])
    notes = list(dict.fromkeys(found.notes))
    if package.left_out:
        notes.append(f"not compiled under these settings: {', '.join(package.left_out)}")
    if package.passed_over:
        flags = " ".join(f"--package {name}" for name in package.passed_over)
        notes.append(f"other members of the workspace have derivatives; check them with {flags}")
    if not parts and not found.failure:
        raise Unsupported("; ".join(["the package has no derivative", *notes]))
    check = min(found.checks, key=_rank, default=Check.unchecked(_NAME, "nothing could be driven"))
    return replace(
        found,
        checks=(check,),
        notes=tuple(notes),
        not_applicable=tuple(str(extra) for extra in checks.wanted(job) if extra != _NAME),
        derivatives=tuple(by_name.values()),
    )


def _rank(one: Judged | Check) -> int:
    return _WORST_FIRST.index(one.state)
