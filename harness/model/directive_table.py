"""Every directive that the harness knows: its form, where it acts, and whether it is honoured."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum

from harness.model import registry
from harness.model.registry import CheckerRow, Extra, FormatRow, LanguageRow, Mode


class Form(Enum):
    SWITCH = "a name, perhaps with a remark after a space"
    VALUE = "`name: value`"
    EITHER = "a name, or `name: value`"
    CONDITION = "a name, perhaps with a remark after a space or a colon"


class Support(StrEnum):
    SUPPORTED = "supported"
    # compiletest does nothing with it in these four modes either.
    INERT = "inert"
    # It would change the verdict, and is not implemented: the test is skipped, saying so.
    REFUSED = "refused"


@dataclass(frozen=True, slots=True)
class Spec:
    form: Form
    support: Support = Support.SUPPORTED
    # Using it in another mode or another kind of file is an error.
    modes: tuple[Mode, ...] = tuple(Mode)
    # Empty for every kind of file.
    suffixes: tuple[str, ...] = ()
    # For a plug-in's value. It raises ValueError, whose message follows the directive's name.
    validate: Callable[[str], object] | None = None

    def suits(self, language: LanguageRow | None) -> bool:
        return language is None or not self.suffixes or language.suffixes[0] in self.suffixes


def _words(text: str) -> list[str]:
    return text.split()


def _each(names: str, spec: Spec) -> dict[str, Spec]:
    return dict.fromkeys(_words(names), spec)


_RUST, _LLVM = (".rs",), (".ll",)
_CODEGEN = (Mode.CODEGEN,)
_SANITIZERS = """address cfi dataflow hwaddress kasan kcfi khwasan leak memory memtag realtime
    safestack shadow-call-stack support thread"""

COMPILETEST = {
    **_each(
        """revisions filecheck-flags known-bug exec-env unset-exec-env run-flags min-llvm-version
        max-llvm-major-version exact-llvm-major-version ignore-llvm-version ignore-backends
        needs-backends needs-crate-type needs-target-has-atomic""",
        Spec(Form.VALUE),
    ),
    **_each(
        """compile-flags edition rustc-env unset-rustc-env aux-build aux-crate aux-bin proc-macro
        failure-status error-pattern regex-error-pattern forbid-output dont-require-annotations
        normalize-stderr normalize-stdout normalize-stderr-32bit normalize-stderr-64bit
        pretty-mode""",
        Spec(Form.VALUE, suffixes=_RUST),
    ),
    **_each("should-fail skip-filecheck", Spec(Form.SWITCH)),
    **_each(
        """no-prefer-dynamic no-auto-check-cfg incremental force-host check-stdout check-run-results
        dont-check-compiler-stderr dont-check-compiler-stdout dont-check-failure-status
        pretty-compare-only remap-src-base stderr-per-bitwidth compare-output-by-lines""",
        Spec(Form.SWITCH, suffixes=_RUST),
    ),
    "pp-exact": Spec(Form.EITHER, suffixes=_RUST),
    **_each(
        "check-fail build-fail run-fail run-crash run-fail-or-crash",
        Spec(Form.SWITCH, modes=(Mode.UI, Mode.CRASHES)),
    ),
    # Rust 1.95 takes these in more modes than later releases do.
    **_each("check-pass run-pass", Spec(Form.SWITCH, modes=(Mode.UI, Mode.CRASHES))),
    "build-pass": Spec(Form.SWITCH, modes=(Mode.UI, Mode.CRASHES, Mode.CODEGEN)),
    **_each(
        """assembly-output cdb-check cdb-command doc-flags gdb-check gdb-command ignore-gdb-version
        lldb-check lldb-command llvm-cov-flags min-cdb-version min-gdb-version min-lldb-version
        lldb-repr min-apple-lldb-version min-llvm-lldb-version
        min-system-llvm-version needs-llvm-components reference test-mir-pass
        unused-revision-names""",
        Spec(Form.VALUE, Support.INERT),
    ),
    **_each(
        """build-aux-docs check-test-line-numbers-match disable-gdb-pretty-printers ignore-pass
        no-pass-override rustfix-only-machine-applicable unique-doc-out-dir""",
        Spec(Form.SWITCH, Support.INERT),
    ),
    **_each("add-minicore run-rustfix should-ice", Spec(Form.SWITCH, Support.REFUSED)),
    **_each("aux-codegen-backend minicore-compile-flags", Spec(Form.VALUE, Support.REFUSED)),
    **_each(
        """needs-enzyme needs-asm-support needs-deterministic-layouts needs-dynamic-linking
        needs-git-hash needs-relocation-model-pic needs-run-enabled needs-rust-lld needs-subprocess
        needs-symlink needs-target-std needs-threads needs-unwind""",
        Spec(Form.CONDITION),
    ),
    # Facts that compiletest takes from the build system, and that no probe here finds out.
    **_each(
        """needs-asm-ret needs-dlltool needs-force-clang-based-tests needs-llvm-zstd needs-offload
        needs-profiler-runtime needs-rustc-debug-assertions needs-std-debug-assertions
        needs-std-remap-debuginfo needs-wasmtime needs-xray """
        + " ".join(f"needs-sanitizer-{name}" for name in _words(_SANITIZERS)),
        Spec(Form.CONDITION, Support.REFUSED),
    ),
}

OURS = {
    **_each("opt-level timeout xfail min-rust-version max-rust-version", Spec(Form.VALUE)),
    **_each("autodiff lto", Spec(Form.VALUE, suffixes=_RUST)),
    **_each("passes enzyme-flags", Spec(Form.VALUE, suffixes=_LLVM)),
    **_each(
        "needs-enzyme-assertions needs-post-enzyme-opt needs-return-seed needs-type-trees",
        Spec(Form.CONDITION),
    ),
    "generate-checks": Spec(Form.SWITCH, modes=_CODEGEN),
}

ARCHITECTURES = _words(
    """aarch64 amdgpu arm arm64ec avr bpf csky hexagon i586 loongarch32 loongarch64 m68k
    mips mips64 msp430 nvptx64 powerpc powerpc64 riscv32 riscv64 s390x sparc sparc64
    spirv thumb wasm wasm32 wasm64 x86 x86_64 xtensa"""
)
# What may follow `only-` and `ignore-`, beside an architecture and a target's whole name.
CONDITIONS = _words(
    """test auxiliary 16bit 32bit 64bit endian-big unix windows apple elf aix android
    dragonfly emscripten freebsd fuchsia haiku hermit horizon illumos ios linux macos
    netbsd none nto ohos openbsd qnx redox solaris tvos uefi unknown visionos vxworks wasi
    watchos gnu msvc musl sgx eabi eabihf macabi pauthtest uwp x32 linux-gnu linux-musl
    windows-gnu windows-msvc rustc_abi-x86-sse2 wasm32-wasip1 wasm32-wasip2
    enzyme enzyme-assertions post-enzyme-opt offload stable beta nightly cross-compile remote dist
    stage1 stage2 cdb gdb lldb coverage-map coverage-run compare-mode-next-solver
    compare-mode-polonius parallel-frontend return-seed type-trees native hand-off plugin
    rustc-debug-assertions std-debug-assertions std-remap-debuginfo"""
)

KNOWN = {
    **COMPILETEST,
    **OURS,
    **{
        f"{verb}-{condition}": Spec(Form.CONDITION)
        for verb in ("only", "ignore")
        for condition in (*ARCHITECTURES, *CONDITIONS)
    },
}


# For a check's own directive.
CHECK_SWITCH = Spec(Form.SWITCH, modes=tuple(mode for mode in Mode if mode.row.runs_checks))


def lookup(name: str, language: LanguageRow | None = None) -> Spec | None:
    """Plug-ins are asked, and so imported, only for what the table lacks for this language."""
    known = KNOWN.get(name)
    if known and known.suits(language):
        return known
    starts = "|".join([*ARCHITECTURES, "i686"])
    if re.fullmatch(rf"(only|ignore)-({starts})[\w.]*(-\w+){{2,3}}", name):
        return Spec(Form.CONDITION)
    return next((added[name] for added in _added(language, name) if name in added), known)


def every(language: LanguageRow | None = None) -> dict[str, Spec]:
    """With those of the plug-ins."""
    return {name: spec for table in (KNOWN, *_added(language)) for name, spec in table.items()}


def _added(language: LanguageRow | None, wanted: str = "") -> Iterator[Mapping[str, Spec]]:
    rows: list[LanguageRow | FormatRow | CheckerRow] = [e.row for e in Extra if e == wanted]
    rows += [language] if language else registry.LANGUAGES
    rows += [*(extra.row for extra in Extra), *(mode.row for mode in Mode)]
    return (getattr(registry.load(row), "DIRECTIVES", {}) for row in rows)
