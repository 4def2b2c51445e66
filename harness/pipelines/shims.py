"""A toolchain as programs that others can run: a `rustc` that differentiates, and a `rustdoc`.

Each is a script that calls `main`. Cargo starts one for every crate, so little is imported here.
"""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from harness.base import codec, files, limits, memo, process
from harness.base.command import Command
from harness.base.errors import HarnessError, Unsupported
from harness.pipelines import rustc, rustc_flags
from harness.pipelines.build import Call
from harness.toolchains import store
from harness.toolchains.model import Toolchain, ToolchainKind

# Names a folder, in which `rustc` then leaves its call and its dep-info for each local crate.
RECORDS = "HARNESS_CARGO_RECORDS"
# While it does, the call that made each library is left beside that library too.
CALL_SUFFIX = ".call"
_PROGRAMS = {"bin", "cdylib", "staticlib"}
_LIBRARIES = {"lib", "rlib"}
_TEMPORARY = re.compile(r"\.rcgu\.|^(\w+-enzyme|link-line)\.|^(main-part|panics)\.o$")
_SCRIPT = """#!{interpreter}
import sys
sys.path.insert(0, {code!r})
from harness.pipelines import shims
shims.main({name!r}, {folder!r}, {as_given})
"""


def environment(toolchain: Toolchain, *, as_given: bool = False) -> dict[str, str]:
    """What makes Cargo, and whatever calls `rustc` by name, use this toolchain.

    Its rustc supplies the flags that `std::autodiff` needs, unless it is to take them `as_given`.
    """
    folder = _installed(toolchain, as_given)
    programs = {name.upper(): folder / name for name in ("rustc", "rustdoc", "cargo")}
    return {
        **{variable: str(path) for variable, path in programs.items() if path.exists()},
        "PATH": os.pathsep.join([str(folder), *os.get_exec_path()]),
        "RUSTC_BOOTSTRAP": "1",
    }


def _installed(toolchain: Toolchain, as_given: bool) -> Path:
    beside = rustc.require_rustc(toolchain).home / "bin"
    described = json.dumps(codec.encode(toolchain))
    own = [name for name in ("rustdoc", "cargo") if (beside / name).exists()]
    key = memo.digest(described, own, as_given, sys.executable, memo.PACKAGE, _SCRIPT)
    name = f"_shims-{key[:12]}"
    # The kernel splits this line at a space, and cuts a long one short.
    is_plain = shlex.quote(sys.executable) == sys.executable and len(sys.executable) < 120
    interpreter = sys.executable if is_plain else f"/usr/bin/env -S {shlex.quote(sys.executable)}"

    def fill(draft: Path) -> None:
        (draft / "toolchain.json").write_text(described)
        for program in ("rustc", *own):
            if program == "cargo":
                (draft / program).symlink_to(beside / program)
                continue
            places = {"code": str(memo.PACKAGE.parent), "folder": str(store.root() / name)}
            script = _SCRIPT.format(
                interpreter=interpreter, name=program, as_given=as_given, **places
            )
            (draft / program).write_text(script)
            (draft / program).chmod(0o755)

    return store.ensure(name, fill)


def main(name: str, folder: str, as_given: bool) -> NoReturn:
    toolchain = codec.decode(Toolchain, json.loads(Path(folder, "toolchain.json").read_bytes()))
    try:
        if name == "rustdoc":
            _rustdoc(toolchain, sys.argv[1:], Path(folder, "rustc"))
        words = [word for word in rustc_flags.with_files_read(sys.argv[1:]) if word[:1] != "@"]
        _rustc(toolchain, words, as_given)
    except (HarnessError, Unsupported, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _rustdoc(toolchain: Toolchain, arguments: Sequence[str], builder: Path) -> NoReturn:
    compiler = rustc.require_rustc(toolchain)
    added = ["--sysroot", str(compiler.sysroot)] * ("--sysroot" not in arguments)
    if "--test" in arguments:
        added += ["-Zunstable-options", "--test-builder", str(builder)]
    argv = (str(compiler.home / "bin/rustdoc"), *arguments, *added)
    process.become(Command(argv, {"RUSTC_BOOTSTRAP": "1"}))


def _rustc(toolchain: Toolchain, words: list[str], as_given: bool) -> NoReturn:
    if words == ["-vV"]:
        # Cargo goes by this text alone in telling whether another compiler built its files.
        asked = rustc.run_rustc(toolchain, Call(("-vV",), Path.cwd()), limits.TIMEOUT_SECONDS)
        print(f"{asked.outcome.stdout}autodiff-harness: {toolchain.fingerprint}")
        sys.exit()
    if _only_prints(words):
        process.become(rustc.command(toolchain, Call(tuple(words), Path.cwd())))
    is_recorded = RECORDS in os.environ and "CARGO_CRATE_NAME" in os.environ
    if not as_given and (types := _types(words)) & _LIBRARIES and types & _PROGRAMS:
        # rustc refuses LTO for the two kinds at once.
        words = rustc_flags.without(words, "--crate-type")
        programs = [*words, f"--crate-type={','.join(sorted(types - _LIBRARIES))}"]
        programs = [*rustc_flags.without(programs, "--emit", "--cap-lints"), "--cap-lints=allow"]
        links = not is_recorded and "link" in rustc_flags.emits(words)
        if links and (status := _build_apart(toolchain, with_autodiff(programs))):
            sys.exit(status)
        words.append("--crate-type=rlib")
    call = Call(tuple(words if as_given else with_autodiff(words)), Path.cwd())
    if is_recorded:
        call = _recorded(call, Path(os.environ[RECORDS]))
    if toolchain.kind is ToolchainKind.HANDOFF and not _types(words) <= _LIBRARIES:
        from harness.pipelines import handoff

        if handoff.may_reach_enzyme(call):
            sys.exit(_build_apart(toolchain, call.arguments))
    process.become(rustc.command(toolchain, call))


def with_autodiff(arguments: Sequence[str]) -> list[str]:
    """With what `std::autodiff` needs, and a project need not have asked for."""
    words = list(arguments)
    if "Enable" not in (asked := rustc_flags.autodiff(words)):
        words.append(f"-Zautodiff={','.join(['Enable', *asked])}")
    # Each library then holds both code, for a plain link, and bitcode, for fat LTO.
    words = rustc_flags.without(words, "-Cembed-bitcode", "-Clinker-plugin-lto")
    is_dynamic = rustc_flags.is_on(words, "-C", "prefer-dynamic")
    # An rlib is never merged, but rustc compiles no derivative in it without the flag.
    if _types(words) <= _LIBRARIES or (_is_program(words) and not is_dynamic):
        words = [*rustc_flags.without(words, "-Clto"), "-Clto=fat"]
    return words


def _types(arguments: Sequence[str]) -> set[str]:
    listed = ",".join(rustc_flags.values(arguments, "--crate-type"))
    return set(listed.split(",")) if listed and "--test" not in arguments else {"bin"}


def _is_program(arguments: Sequence[str]) -> bool:
    """Whether Enzyme is to run in it, which a build script does without."""
    name = next(rustc_flags.values(arguments, "--crate-name"), "")
    return _types(arguments) <= _PROGRAMS and not name.startswith("build_script_")


def _only_prints(arguments: Sequence[str]) -> bool:
    asked = {value.partition("=")[0] for value in rustc_flags.values(arguments, "--print")}
    informs = {"-V", "-vV", "--version", "-h", "--help", "--explain"} & set(arguments)
    lists = any("help" in rustc_flags.values(arguments, flag) for flag in ("-C", "-W", "-Z"))
    return bool(informs or lists or asked - {"link-args", "native-static-libs"})


def _recorded(call: Call, folder: Path) -> Call:
    """Writes `call` down, and gives the one to make in its place."""
    words = call.arguments
    if out := next(rustc_flags.values(words, "--out-dir"), None):
        # This outlasts the run, as the library does, so it holds no more of the environment.
        env = {key: os.environ.get(key) for key in ("OUT_DIR", "CARGO_MANIFEST_DIR")}
        described = json.dumps(codec.encode(replace(call, env=env)))
        Path(out, f"lib{_stem(words)}{CALL_SUFFIX}").write_text(described)
    # Cargo caps the lints of what comes from a registry or from git, which never changes.
    if "CARGO_PRIMARY_PACKAGE" not in os.environ and any(rustc_flags.values(words, "--cap-lints")):
        return call
    record = folder / f"{memo.digest(words)[:16]}.json"
    record.write_text(json.dumps(codec.encode(replace(call, env=dict(os.environ)))))
    emits = sorted(rustc_flags.emits(words) - {"dep-info"})
    if _is_program(words):
        # No crate waits for it, and a crash in Enzyme here would hide every derivative.
        emits = ["metadata"]
    # Cargo, finding no dep-info, calls again the next time.
    emits.append(f"dep-info={record.with_suffix('.d')}")
    words = (*rustc_flags.without(words, "--emit"), f"--emit={','.join(emits)}")
    return replace(call, arguments=words)


def _build_apart(toolchain: Toolchain, arguments: Sequence[str]) -> int:
    """In a folder of its own, since Cargo builds many crates into one, and at once."""
    import tempfile

    from harness.pipelines import rust

    named = next(rustc_flags.values(arguments, "-o"), None)
    home = Path(named).parent if named else Path(*rustc_flags.values(arguments, "--out-dir"))
    words = rustc_flags.without(arguments, "-o", "--out-dir", "-Cincremental")
    with tempfile.TemporaryDirectory(prefix="harness-rustc-") as scratch:
        (folder := Path(scratch, "out")).mkdir()
        with open(source := Path(scratch, "source"), "wb") as file:
            if "-" in words:
                shutil.copyfileobj(sys.stdin.buffer, file)
        output = folder / (Path(named).name if named else f"{_stem(arguments)}.ll")
        words += ["-o", str(output)] if named else ["--out-dir", str(folder)]
        # The jobserver's pipe does not reach rustc from here.
        env = dict.fromkeys(("CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS"))
        call = Call(tuple(words), Path.cwd(), output, env, source)
        build = rust.compile(toolchain, call, limits.LONGEST_TIMEOUT_SECONDS)
        if build.ok:
            _deliver(folder, home)
    outcome = build.outcome
    print(outcome.stdout, end="")
    print(outcome.stderr.replace(str(folder), str(home)), end="", file=sys.stderr)
    if outcome.exit_code is None:
        print(f"error: {build.stages[-1].program} {outcome.describe()}", file=sys.stderr)
    return 1 if outcome.exit_code is None else outcome.exit_code


def _stem(arguments: Sequence[str]) -> str:
    """What rustc names its outputs after."""
    source = next((Path(word).stem for word in arguments if word.endswith(".rs")), "rust_out")
    name = next(rustc_flags.values(arguments, "--crate-name"), source)
    return name + "".join(rustc_flags.settings(arguments, "-C", "extra-filename"))


def _deliver(folder: Path, home: Path) -> None:
    home.mkdir(parents=True, exist_ok=True)
    for made in folder.iterdir():
        if made.is_file() and not _TEMPORARY.search(made.name):
            content = made.read_bytes()
            if made.suffix == ".d":
                content = content.replace(bytes(folder), bytes(home))
            files.write_atomically(home / made.name, content)
            if (home / made.name).is_file():
                shutil.copymode(made, home / made.name)
