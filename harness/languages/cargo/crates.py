"""Every crate of a package that may hold a derivative, each built in the ways that it needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import cases
from harness.job import Failed
from harness.languages.cargo import records
from harness.languages.cargo.building import Built, Cargo
from harness.languages.cargo.gates import Gates, Setting, Site, strays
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
    # Those, or their files, that a `cfg` leaves out of every build that is allowed.
    left_out: list[str] = field(default_factory=list)
    # What a directive may call any of the last two kinds.
    absent: set[str] = field(default_factory=set)
    # Each after its crate's prefix. Only an expansion tells whether a build holds them.
    in_macros: list[tuple[str, Site]] = field(default_factory=list)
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
        features, cfg = _configuration(cargo, first, member)
        gates = {target: Gates(member, target, cfg, package.macros) for target in member.targets}
        plans = [_Plan(package, cargo, member, *pair, features) for pair in gates.items()]
        for plan in plans:
            plan.follow(first)
        known = {path for own in gates.values() for path in own.files}
        for plan in plans:
            plan.guess(known)
        if member.targets and member.targets[0].root.parent != member.manifest.parent:
            package.left_out += (str(cases.shown(path)) for path in plans[0].strays(known))
    is_whole = not cargo.job.options.package and cargo.workspace.root.samefile(
        cargo.manifest.parent
    )
    for member in cargo.workspace.others if is_whole else ():
        if any(Gates(member, target, (), package.macros).sites for target in member.targets):
            package.passed_over.append(member.name)
    return package


@dataclass(frozen=True)
class _Plan:
    """Adds the builds of one target to the package."""

    package: Package
    cargo: Cargo
    member: Member
    target: Target
    gates: Gates
    # Those of the build that was asked for.
    features: frozenset[str]

    @property
    def _prefix(self) -> str:
        return self.cargo.workspace.prefix(self.member, self.target, self.cargo.manifest)

    @property
    def _may_change(self) -> bool:
        return not self.cargo.job.options.feature_flags

    def follow(self, first: Built) -> None:
        package, gates, features, wanted = self.package, self.gates, self.features, self.gates.sites
        if self._add(first, Setting(features)):
            wanted -= gates.compiled(Setting(features))
        elif first.failure and self.target.is_built_by_default and gates.can_build(features):
            package.lacks(package.unbuilt, self._prefix, wanted)
            return
        for setting in gates.settings(wanted, features, self._may_change) if wanted else ():
            if (built := self._build(setting)).failure:
                package.failures.append(within(_variant(setting, features), built.failure))
            if not self._add(built, setting):
                package.lacks(package.unbuilt, self._prefix, wanted & gates.compiled(setting))
            wanted -= gates.compiled(setting)
        package.lacks(package.left_out, self._prefix, wanted)
        package.in_macros += (
            (self._prefix, site) for site in gates.sites - wanted if site.is_handed_to_a_macro
        )

    def guess(self, known: set[Path]) -> None:
        """A build that nothing but a guess asked for is free to fail."""
        if self._may_change and not self.package.failures:
            for_modules = self.target.is_built_by_default and bool(self.strays(known))
            for setting in self.gates.guesses(self.features, for_modules):
                done = ((crate.target, crate.variant) for crate in self.package.crates)
                if (self.target, _variant(setting, self.features)) not in done:
                    self._add(self._build(setting), setting)

    def strays(self, known: set[Path]) -> list[Path]:
        compiled = {path for crate in self.package.crates for path in crate.files}
        return strays(self.target, known | compiled)

    def _build(self, setting: Setting) -> Built:
        flags = self.cargo.as_asked
        if self._may_change:
            flags = [f"--manifest-path={self.member.manifest}", "--no-default-features"]
            flags.append(f"--features={','.join(sorted(setting.features))}")
        return self.cargo.build([self.target.flag, *flags], tests=setting.tests)

    def _add(self, built: Built, setting: Setting) -> bool:
        """Whether there was a crate to add."""
        member, target = self.member, self.target
        own = [record for record in built.records if record.is_of(member, target)]
        if not own or not built.is_sound(target, setting.tests):
            return False
        record = max(own, key=lambda one: (one.is_test == setting.tests, one.is_for_the_program))
        call = record.as_program()
        build = Build(built.build.stages, call=call, crates=records.dependencies(call))
        files, variant = record.files or (target.root,), _variant(setting, self.features)
        self.package.crates.append(Crate(member, target, self._prefix, build, files, variant))
        return True


def within(variant: str, failure: Failure) -> Failure:
    return replace(failure, summary=f"{failure.summary} ({variant})") if variant else failure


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
