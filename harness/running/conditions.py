"""Whether a case applies to a toolchain: `needs-`, `only-`, `ignore-` and version bounds."""

import os
import re
import sys
from collections.abc import Sequence
from operator import eq, ge, gt, le, lt, ne
from pathlib import Path

from harness.base.errors import Unsupported
from harness.cases import Case
from harness.directives import Directive
from harness.model import directive_table, registry
from harness.model.directive_table import Support
from harness.model.directive_values import KnownFailure, Proviso
from harness.model.registry import LanguageRow
from harness.toolchains.model import Toolchain, parse_version

_ALWAYS_MET = (
    "deterministic-layouts dynamic-linking run-enabled subprocess symlink target-std threads"
)
_RELATIONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "==": eq, "!=": ne}
_HAS_ASM = {"x86", "x86_64", "arm", "aarch64", "riscv32", "riscv64", "loongarch64", "s390x"}


class Conditions:
    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self._tools: dict[LanguageRow, Sequence[Path]] = {}
        self._facts = _facts(toolchain)
        self._needs_met = _needs_met(toolchain, self._facts)

    def reason_to_skip(self, case: Case, channel: str) -> str:
        """Empty when the case is to run."""
        for item in case.directives:
            if cause := self._excludes(item, channel):
                said = f"{item.name}: {item.value}" if item.value else item.name
                return f"{said}: {cause}" + (f" ({item.remark.strip('()')})" if item.remark else "")
        try:
            self.tools(case)
        except Unsupported as lack:
            return str(lack)
        return ""

    def tools(self, case: Case) -> Sequence[Path]:
        """Raises Unsupported where the case's language cannot be had with this toolchain."""
        if (row := registry.language_of(case.path)) is None:
            return ()
        if row not in self._tools:
            self._tools[row] = registry.load(row).tools(self._toolchain)
        return self._tools[row]

    def expects(self, pin: KnownFailure, channel: str) -> bool | None:
        """Whether the pin is for this toolchain. None if that rests on a version that it lacks."""
        answers = {self._holds(proviso, channel) for proviso in pin.provisos}
        return False if False in answers else None if None in answers else True

    def _holds(self, proviso: Proviso, channel: str) -> bool | None:
        if not proviso.version:
            return (proviso.subject in self._facts | {channel}) != (proviso.relation == "not")
        if not (version := self._toolchain.versions.get(proviso.subject)):
            return None
        # 22 stands for every 22.x.
        parts = proviso.version.count(".") + 1
        pair = parse_version(version)[:parts], parse_version(proviso.version)[:parts]
        return bool(_RELATIONS[proviso.relation](*pair))

    def _excludes(self, item: Directive, channel: str) -> str:
        spec = directive_table.KNOWN.get(item.name)
        if spec and spec.support is not Support.SUPPORTED:
            return "the harness does not implement it" if spec.support is Support.REFUSED else ""
        if item.value:
            return self._out_of_bounds(item)
        verb, _, subject = item.name.partition("-")
        holds = subject in self._facts or subject == channel
        if verb == "ignore" and holds:
            return "the test is turned off" if subject in ("test", "auxiliary") else "it holds here"
        if verb == "only" and not holds:
            return "it does not hold here"
        if verb == "needs" and subject not in self._needs_met:
            return f"`{self._toolchain.name}` does not have it"
        return ""

    def _out_of_bounds(self, item: Directive) -> str:
        words = item.value.replace(",", " ").split()
        match item.name:
            case "ignore-backends" if "llvm" in words:
                return "the backend is LLVM"
            case "needs-backends" if "llvm" not in words:
                return "the backend is LLVM"
            case "needs-target-has-atomic" if any(f"atomic-{w}" not in self._facts for w in words):
                return "the target does not have them"
        rustc = self._toolchain.rustc
        if "-llvm-" in item.name:
            tool, version = "LLVM", self._toolchain.llvm_version
        elif "-rust-" in item.name and rustc:
            tool, version = "rustc", rustc.release
        else:
            return ""
        actual = parse_version(version)
        low, _, high = (part.strip() for part in item.value.partition("-"))
        bound = parse_version(low)
        # As an upper bound, 1.95 stands for every 1.95.x.
        given_parts = low.count(".") + 1
        excluded = {
            "min": actual < bound,
            "max": actual[:given_parts] > bound[:given_parts],
            "exact": actual[0] != bound[0],
            "ignore": bound <= actual <= parse_version(high or low),
        }[item.name.partition("-")[0]]
        return f"this is {tool} {version}" if excluded else ""


def _facts(toolchain: Toolchain) -> set[str]:
    """The words that hold after `only-` and `ignore-`, but for the channel."""
    facts = {"test", "auxiliary", toolchain.kind.value, *map(str, toolchain.features)}
    if toolchain.rustc is None:
        arch = os.uname().machine.replace("arm64", "aarch64")
        system = ("macos", "apple") if sys.platform == "darwin" else (sys.platform, "elf")
        return facts | {arch, *system, "unix", "64bit"}
    cfg = re.findall(r'target_(\w+)="(.+)"', "\n".join(toolchain.rustc.cfg))
    one = dict(cfg)
    facts |= {value for name, value in cfg if name in ("arch", "os", "env", "abi", "family")}
    facts |= {f"atomic-{value}" for name, value in cfg if name == "has_atomic"}
    facts |= {toolchain.rustc.host, f"{one.get('os')}-{one.get('env')}"}
    facts |= {f"{one.get('pointer_width')}bit", f"endian-{one.get('endian')}"}
    facts.add("stage1" if toolchain.rustc.home.name == "stage1" else "stage2")
    if one.get("vendor") == "apple":
        facts.add("apple")
    elif "windows" not in facts:
        facts.add("elf")
    return facts


def _needs_met(toolchain: Toolchain, facts: set[str]) -> set[str]:
    met = {*_ALWAYS_MET.split(), *map(str, toolchain.features)}
    if rustc := toolchain.rustc:
        probed = {
            "asm-support": bool(facts & _HAS_ASM),
            "git-hash": rustc.commit != "unknown",
            "relocation-model-pic": 'relocation_model="pic"' in rustc.cfg,
            "rust-lld": (rustc.target_libraries.parent / "bin/rust-lld").exists(),
            "unwind": 'panic="unwind"' in rustc.cfg,
        }
        met |= {name for name, found in probed.items() if found}
    return met
