"""All that a run of Cargo depends on, by Cargo's own rules for when to build again."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.base import limits
from harness.languages.cargo.records import Record
from harness.languages.cargo.workspace import Workspace
from harness.pipelines import rustc_flags
from harness.pipelines.build import Reads

Message = Mapping[str, Any]
_RERUN = re.compile(r"(?m)^cargo::?rerun-if-(env-)?changed=(.*)")
_FOUND_BY_NAME = ("Cargo.toml", "build.rs", "src/lib.rs", "src/main.rs")


def of_build(
    workspace: Workspace, manifest: Path, records: Sequence[Record], messages: Sequence[Message]
) -> Reads | None:
    # With its lints capped, a path dependency cannot be told from one that never changes.
    if any(
        r.files is None or any(rustc_flags.values(r.call.arguments, "--cap-lints")) for r in records
    ):
        return None
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    settings = [home, *(folder / ".cargo" for folder in manifest.parents)]
    files = [folder / name for folder in settings for name in ("config", "config.toml")]
    files += [workspace.root / "Cargo.lock", *workspace.manifests]
    variables = [name for record in records for name in record.variables]
    packages = {Path(record.call.env["CARGO_MANIFEST_DIR"] or "") for record in records}
    for package in packages:
        files += [package / name for name in _FOUND_BY_NAME]
        # Any of them may be, or become, the root of its workspace.
        files += [folder / "Cargo.toml" for folder in package.parents]
    files += [path for record in records for path in record.files or ()]
    for package, printed in _build_scripts(messages):
        asked = _RERUN.findall(printed)
        variables += [name for is_variable, name in asked if is_variable]
        if package in packages:
            watched = [package / name for is_variable, name in asked if not is_variable]
            files += [path for start in watched or [package] for path in at_or_below(start)]
    return Reads(tuple(files), tuple(variables)) if len(files) <= limits.PACKAGE_FILES else None


def _build_scripts(messages: Sequence[Message]) -> Iterator[tuple[Path, str]]:
    """The folder of each package that has one, and what the script printed."""
    folders = {}
    for message in messages:
        if message.get("reason") == "compiler-artifact":
            folders[message["package_id"]] = Path(message["manifest_path"]).parent
        elif message.get("reason") == "build-script-executed":
            beside = Path(message["out_dir"]).parent
            # The second is the place in Cargo's newer layout.
            for output in filter(Path.exists, (beside / "output", beside / "run/stdout")):
                yield folders[message["package_id"]], output.read_text(errors="replace")


def at_or_below(start: Path) -> Iterator[Path]:
    yield start
    for folder, folders, names in os.walk(start):
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and not os.path.exists(os.path.join(folder, name, "CACHEDIR.TAG"))
        ]
        yield from (Path(folder, name) for name in (*folders, *names))
