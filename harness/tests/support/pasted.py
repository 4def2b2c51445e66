"""The logs in data/logs/pasted. Each starts at `@@@ title`, with what is in it on `=>` lines."""

import io
from dataclasses import dataclass

from harness.tests.support.project import LOGS
from harness.triage import logs


@dataclass(frozen=True)
class Pasted:
    title: str
    # For each failure: its signature, and after ` <- ` each test that met it.
    failures: list[str]
    text: str


def _read(path):
    for part in path.read_text().split("@@@ ")[1:]:
        title, *lines = part.splitlines()
        failures = [line[3:] for line in lines if line.startswith("=> ")]
        text = "".join(f"{line}\n" for line in lines[len(failures) :])
        yield Pasted(f"{path.stem}: {title}", failures, text)


PASTED = [one for path in sorted((LOGS / "pasted").glob("*.txt")) for one in _read(path)]


def entries(text):
    return logs.triage(io.BufferedReader(io.BytesIO(text.encode()))).entries


def failures(text):
    return [" <- ".join((entry.failure.signature, *entry.tests)) for entry in entries(text)]
