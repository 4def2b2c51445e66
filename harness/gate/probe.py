"""One step of a bisection: install a toolchain, and run the test on it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness import enzyme_env, scheduler
from harness.base.errors import ToolchainError
from harness.cases import Case
from harness.gate.bisect import Seen, Sighting
from harness.model.options import Options
from harness.runner import Runner, settings_for
from harness.toolchains import dist, store

# Downloads that fail so often in a row are the network's fault or the disk's, not the nightlies'.
_MOST_FAULTS = 3


@dataclass
class Prober:
    cases: Sequence[Case]
    options: Options
    # Remove each of Rust's builds that was installed for a step.
    discard: bool = False
    _faults: int = 0

    def look(self, name: str, ids: Sequence[str]) -> dict[str, Sighting]:
        configured = name in settings_for(self.cases).toolchains
        fetched = dist.is_name(name) and not configured and not store.find(name)
        try:
            if fetched:
                self._install(name)
        except ToolchainError as error:
            if self._faults >= _MOST_FAULTS:
                raise
            return dict.fromkeys(ids, Sighting(name, Seen.MISSING, str(error)))
        try:
            return self._run(name, ids)
        finally:
            if fetched and self.discard and store.find(name):
                store.remove(name)

    def _install(self, name: str) -> None:
        try:
            dist.install(name)
        except ToolchainError as error:
            self._faults = 0 if isinstance(error, dist.NotPublished) else self._faults + 1
            raise
        self._faults = 0

    def _run(self, name: str, ids: Sequence[str]) -> dict[str, Sighting]:
        cases = [case for case in self.cases if case.id in ids]
        seen = Seen.UNUSABLE if os.path.exists(name) or store.find(name) else Seen.MISSING
        try:
            toolchain = enzyme_env.resolve(
                name, settings_for(cases), borrow_enzyme=False, timeout=self.options.probe_timeout
            )
            seen = Seen.UNUSABLE
            with Runner(toolchain, replace(self.options, toolchain=name)) as runner:
                runner.prepare(cases)
                run = scheduler.run_all(runner, cases)
        except ToolchainError as error:
            return dict.fromkeys(ids, Sighting(name, seen, str(error)))
        except scheduler.CutShort as cut:
            raise cut.cause from None
        return {result.id: Sighting.of(name, result) for result in run.tests}
