"""Rust for `reduce`: a crate as one file. It fits `seams.Editor`."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import partial

from harness.base import files
from harness.cases import cfg_name
from harness.job import Job
from harness.languages import editing
from harness.languages.editing import layout, nodes, rust_main
from harness.languages.editing.rust_syntax import DERIVATIVE, Rust
from harness.languages.rust import auxiliary, building, calls, invocation
from harness.languages.rust.cfg import Configuration
from harness.languages.rust.files import Joined
from harness.model.drafts import Draft, Edit, Showing, last_name
from harness.pipelines import rust, rustc_flags
from harness.pipelines.build import Build, Call

_SYNTAX = Rust()
_OF_A_CRATE = re.compile(
    r"(?m)^[ \t]*#!\[(?:no_std|crate_(?:name|type)|doc|deny|forbid|warn|cfg_attr\(.*no_std)\b.*\]\n"
)
_FEATURES = re.compile(r"(?m)^[ \t]*#!\[feature\(.*\]\n")
_ATTRIBUTE = re.compile(r"#\[(?:\w+::)*autodiff_\w+\s*\([^]]*\]")
_EMPTY_MAIN = "fn main() {}\n"
_DIRECTIVES = ("edition", "autodiff", "rustc-env", "unset-rustc-env", "no-prefer-dynamic")


def drafts(job: Job, derivative: str) -> Iterator[Draft]:
    case = job.case
    directives = [*editing.own_directives(job, *_DIRECTIVES)]
    directives += [f"lto: {case.lto}"] if case.lto else []
    directives += [f"compile-flags: --cfg {cfg_name(case.revision)}"] if case.revision else []
    own = [build for build in job.builds if build.call and calls.source(build.call) == case.path]
    # With no build of its own, an auxiliary crate has failed.
    for build in own[:1] or [build for build in job.builds[-1:] if build.call]:
        crates = auxiliary.build(job) if own else auxiliary.Crates()
        assert build.call
        yield from drafts_of(job, build.call, crates.calls, directives, derivative)
        if crates.calls:
            linked = [*directives, *_auxiliaries_in_place(job)]
            yield from drafts_of(job, build.call, (), linked, derivative)


def _auxiliaries_in_place(job: Job) -> Iterator[str]:
    for item in job.case.directives.all(*auxiliary.DIRECTIVES):
        head, file = re.findall("(.*[=:]|)(.+)", job.expand(item.value))[0]
        yield f"{item.name}: {head}{job.case.path.parent / 'auxiliary' / file}"


def drafts_of(
    job: Job, call: Call, crates: Sequence[Call], directives: Sequence[str], derivative: str
) -> Iterator[Draft]:
    """The crate by itself, and then with the `crates` that it uses as its modules."""
    written = _flattened(job, call)
    own, roots = _OF_A_CRATE.sub("", written), frozenset(filter(None, [last_name(derivative)]))
    for used in ((), crates) if crates else [()]:
        code = _with_crates(job, own, used) if used else own
        mainless = _SYNTAX.without_main(code).replace("#![no_main]\n", "") + _EMPTY_MAIN
        whole = code if re.search(r"\bfn main\b|\bno_main\b", code) else mainless
        forms = [_SYNTAX.pruned(mainless, {"main", *roots}), mainless] if roots else []
        forms += [_SYNTAX.pruned(whole, {"main", *DERIVATIVE.findall(code)}), whole]
        for form in dict.fromkeys([*forms, *[written] * (not used)]):
            yield Draft(".rs", tuple(directives), form, roots)


def _flattened(job: Job, call: Call) -> str:
    """With its modules' files written in, and without what a `cfg` leaves out."""
    root, configuration = calls.source(call), Configuration(partial(building.cfg, job, call))
    joined = Joined(files.read_text(root).encode(), root, configuration, call.env)
    code = _SYNTAX.without_comments(joined.code.decode())
    changes = []
    for holder in nodes.below(_SYNTAX.parse(code)) if "cfg" in code or "test" in code else ():
        for unit in _SYNTAX.units(holder) if holder.type in _SYNTAX.lists else ():
            if unit[1:] and not configuration.keeps(unit[-1]):
                changes.append(nodes.span(unit))
            changes += [nodes.swap(n) for n in unit[:-1] if nodes.text(n).startswith("#[cfg(")]
    return nodes.changed(code, changes)


def _with_crates(job: Job, code: str, crates: Sequence[Call]) -> str:
    names = "|".join(map(calls.crate_name, crates))

    def inside(text: str) -> str:
        text = re.sub(rf"(?:#\[macro_use\]\s*)?(?:pub )?extern crate (?:{names});", "", text)
        return re.sub(rf"(?<![\w:])(?:::)?({names})::", r"crate::\1::", text)

    code = inside(code)
    for call in crates:
        name, own = calls.crate_name(call), _OF_A_CRATE.sub("", _flattened(job, call))
        features = [line for line in _FEATURES.findall(own) if line not in code]
        own = inside(re.sub(r"\bcrate::", f"crate::{name}::", _FEATURES.sub("", own)))
        code = f"{''.join(features)}{code}\nmod {name} {{\n{own}}}\n"
    return code


def edits(draft: Draft) -> Sequence[Iterator[Edit]]:
    return _SYNTAX.edits(draft)


def tidied(draft: Draft) -> Sequence[str]:
    code = layout.tidied(_SYNTAX, draft.code)
    # The gradient check needs no `main`.
    return [layout.indented(code.replace(_EMPTY_MAIN, ""))] * bool(draft.roots) + [code]


def outline(job: Job) -> Build | None:
    crates = auxiliary.build(job)
    call = invocation.rustc_call(
        job, mode_flags=invocation.CODEGEN_FLAGS, auxiliary_flags=crates.flags
    )
    return Build((), call=call, libraries=crates.folders, crates=crates.calls)


def complaints(job: Job) -> frozenset[str]:
    """rustc's errors with no derivative declared, but for those that say so."""
    (path := job.folder / "undifferentiated.rs").write_text(_ATTRIBUTE.sub("", job.case.text))
    flags = ("--emit=metadata", "--error-format=short", "--cap-lints=allow")
    call = invocation.rustc_call(job, auxiliary_flags=auxiliary.build(job).flags)
    said = rust.run_rustc(job.toolchain, calls.of_source(call, path), job.timeout, *flags)
    declared = DERIVATIVE.findall(job.case.text)
    errors = re.findall(r"(?m): error(?:\[(\w+)\])?: (.*)", said.outcome.stderr)
    return frozenset(
        code or re.sub("`.*`", "", message)
        for code, message in errors
        if not any(f"`{name}`" in message for name in declared)
    )


def with_main(job: Job, build: Build, draft: Draft, showing: Showing) -> Draft:
    code = _SYNTAX.without_main(rust_main.prepared(job, build, showing))
    code = layout.indented(_SYNTAX.without_comments(code) + rust_main.main(job, build, showing))
    # A codegen test has them off, and at this level rustc would have them on.
    is_debug = rustc_flags.opt_level(_flags(job)) == "0"
    off = ["compile-flags: -Cdebug-assertions=no"] * is_debug
    return Draft(".rs", (*off, *(d for d in draft.directives if "--emit" not in d)), code)


def _flags(job: Job) -> list[str]:
    flags = invocation.test_flags(job, job.case)
    return flags if rustc_flags.settings(flags, "-C", "opt-level") else ["-O", *flags]


def command(job: Job) -> str:
    path = job.case.path
    env = [f"{name}={value}" for name, value in job.environment("rustc-env").items() if value]
    words = shlex.join(["env", *env] * bool(env) + ["rustc", path.name, *_flags(job)])
    return f"RUSTC_BOOTSTRAP=1 {words} && ./{path.stem}"
