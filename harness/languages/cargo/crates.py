"""Every crate of a package that may hold a derivative, each built in the ways that it needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.job import Failed
from harness.languages.cargo import records
from harness.languages.cargo.building import Built, Cargo
from harness.languages.cargo.gates import Gates, Setting, Site
from harness.languages.cargo.workspace import Member, Target
from harness.model.results import Failure, Kind
from harness.pipelines import rustc_flags
from harness.pipelines.build import Build
from harness.pipelines.rustc import require_rustc


@dataclass(frozen=True)
class Crate:
    member: Member
    target: Target
    # What its derivatives' names begin with.
    prefix: str
    # Its `call` would make a program of the crate. It has no output.
    build: Build
    files: tuple[Path, ...]
    # How it differs from the build that was asked for, as in `with the feature "simd"`.
    variant: str = ""


@dataclass
class Package:
    crates: list[Crate] = field(default_factory=list)
    # Of builds that leave something still to be checked.
    failures: list[Failure] = field(default_factory=list)
    # The derivatives in crates that Cargo could not come to.
    unbuilt: list[str] = field(default_factory=list)
    # Those that a `cfg` leaves out of every build that is allowed.
    left_out: list[str] = field(default_factory=list)
    # What a directive may call any of the last two kinds.
    absent: set[str] = field(default_factory=set)
    # Members that have derivatives, and that Cargo builds only when they are named.
    passed_over: list[str] = field(default_factory=list)
    # Those that declare derivatives.
    macros: set[str] = field(default_factory=set)

    def lacks(self, listed: list[str], prefix: str, sites: frozenset[Site]) -> None:
        listed += sorted(prefix + site.path for site in sites)
        self.absent.update(*(site.words for site in sites))


def build(cargo: Cargo) -> Package:
    """Raises Failed if Cargo refuses the package, or what is asked of it."""
    package = Package()
    first = cargo.build(cargo.as_asked)
    if first.failure:
        if first.failure.kind is Kind.BAD_TEST:
            raise Failed(first.failure)
        package.failures.append(first.failure)
    for member in cargo.workspace.members:
        for target in member.targets:
            _add(package, cargo, first, member, target)
    for member in cargo.workspace.others if not cargo.job.options.package else ():
        if any(Gates(member, target, (), package.macros).sites for target in member.targets):
            package.passed_over.append(member.name)
    return package


def _add(package: Package, cargo: Cargo, first: Built, member: Member, target: Target) -> None:
    prefix = cargo.workspace.prefix(member, target, cargo.manifest)
    features, cfg = _configuration(cargo, first, member)
    gates = Gates(member, target, cfg, package.macros)
    wanted = gates.sites
    if crate := _crate(first, member, target, prefix):
        package.crates.append(crate)
        wanted -= gates.compiled(Setting(features))
    elif first.failure and target.is_built_by_default and gates.can_build(features):
        package.lacks(package.unbuilt, prefix, wanted)
        return
    may_change = not cargo.job.options.feature_flags
    for setting in gates.settings(wanted, features, may_change) if wanted else ():
        flags = [target.flag, *cargo.as_asked]
        if may_change:
            flags = [target.flag, f"--manifest-path={member.manifest}", "--no-default-features"]
            flags.append(f"--features={','.join(sorted(setting.features))}")
        built = cargo.build(flags, tests=setting.tests)
        variant = _variant(setting, features)
        if built.failure:
            package.failures.append(within(variant, built.failure))
        if crate := _crate(built, member, target, prefix, setting.tests):
            package.crates.append(replace(crate, variant=variant))
        else:
            package.lacks(package.unbuilt, prefix, wanted & gates.compiled(setting))
        wanted -= gates.compiled(setting)
    package.lacks(package.left_out, prefix, wanted)


def within(variant: str, failure: Failure) -> Failure:
    return replace(failure, summary=f"{failure.summary} ({variant})") if variant else failure


def _crate(
    built: Built, member: Member, target: Target, prefix: str, tests: bool = False
) -> Crate | None:
    own = [record for record in built.records if record.is_of(member, target)]
    if not own or not built.is_sound(target, tests):
        return None
    record = max(own, key=lambda one: (one.is_test == tests, one.is_for_the_program))
    call = record.as_program()
    build = Build(built.build.stages, call=call, crates=records.dependencies(call))
    return Crate(member, target, prefix, build, record.files or (target.root,))


def _configuration(cargo: Cargo, built: Built, member: Member) -> tuple[frozenset[str], list[str]]:
    """The member's features, and its other lines of `--print cfg`."""
    own = [r.call for r in built.records if any(r.is_of(member, t) for t in member.targets)]
    lines = list(require_rustc(cargo.job.toolchain).cfg)
    if not own:
        options = cargo.job.options
        asked = [name.removeprefix(f"{member.name}/") for name in options.features]
        asked += member.features if options.all_features else ()
        return member.closure([*asked, *["default"] * (not options.no_default_features)]), lines
    lines += rustc_flags.values(own[0].arguments, "--cfg")
    if rustc_flags.opt_level(own[0].arguments) != "0":
        lines.remove("debug_assertions")
    features = frozenset(_features(lines))
    return features, [line for line in lines if not line.startswith("feature=")]


def _features(lines: Sequence[str]) -> Iterator[str]:
    return (line.split('"')[1] for line in lines if line.startswith('feature="'))


def _variant(setting: Setting, features: frozenset[str]) -> str:
    added, dropped = setting.features - features, features - setting.features - {"default"}
    parts = [f"with the feature `{name}`" for name in sorted(added)]
    parts += [f"without the feature `{name}`" for name in sorted(dropped)]
    return ", ".join(parts + ["under cfg(test)"] * setting.tests)
