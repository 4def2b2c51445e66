"""How fast `harness fuzz` draws, builds and judges programs. Shrinking is left out."""

from pathlib import Path

from benchmarks.measure import cpu_seconds
from harness import enzyme_env
from harness.fuzz import batch, drawing, frames
from harness.fuzz.batch import Bench, State
from harness.fuzz.programs import Subject
from harness.model import config
from harness.model.signatures import Mode

_SEED = 1


def programs_for_each_cpu_second(folder: Path) -> float:
    """In both modes, over one whole turn of the opt levels. The first batches would be cheaper."""
    bench = Bench(enzyme_env.resolve("bundled", config.Config()), 60, folder)
    batch.oracle(bench.toolchain)
    first = drawing.FIRST_BATCHES * drawing.BATCH
    numbers = range(first, first + len(drawing.LEVELS) * drawing.BATCH)
    started, unjudged = cpu_seconds(), 0
    for start in numbers[:: drawing.BATCH]:
        programs = [drawing.program(_SEED, start + at) for at in range(drawing.BATCH)]
        subjects = [Subject(program, mode) for program in programs for mode in Mode]
        trials = bench.judge(subjects, frames.drawn(f"{_SEED}/{start}"))
        unjudged += sum(trial.state is State.UNJUDGED for trial in trials)
    assert unjudged < len(numbers) / 10, f"{unjudged} derivatives were not judged"
    return len(numbers) / (cpu_seconds() - started)
