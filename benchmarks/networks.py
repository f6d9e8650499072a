"""Both networks beside plain Keras and eager PyTorch, as whole processes.

python -m benchmarks.networks [MODEL...] [PEER...]
"""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.timing import Timing, peer_python, print_table, time_process

ROOT = Path(__file__).parents[1]
HEADER = ("work", "engine", "seconds", "CPU seconds", "peak MB", "against cold", "against warm", "held out (synthetic)")


@dataclass(frozen=True)
class Work:
    model: str
    task: str
    people: int
    folds: int
    repeats: int
    epochs: int
    peers: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.model}, {self.people:,} people, {self.repeats}x{self.folds} folds, {self.epochs} epochs"

    def write_table(self, path: Path) -> Path:
        """A synthetic cohort in which exactly `people` are eligible."""
        from forecog.cohort.simulation import simulate_cohort
        from forecog.tasks import TaskSettings, build_examples

        simulation = simulate_cohort(2 * self.people)
        eligible = build_examples(simulation.cohort, TaskSettings(task=self.task)).landmarks.participants[: self.people]
        simulation.table[simulation.table["RID"].astype(str).isin(eligible)].to_csv(path, index=False)
        return path

    def run(self, python: object, engine: str, table: Path, *options: object, **env: str) -> Timing:
        arguments = engine, self.model, table, self.folds, self.repeats, self.epochs, *options
        path = os.pathsep.join([str(ROOT), str(ROOT / "src"), *filter(None, [os.environ.get("PYTHONPATH")])])
        return time_process([python, "-m", "benchmarks.networks_job", *arguments], {"PYTHONPATH": path, **env})


WORKS = (
    Work("ktmnet", "trajectory", 1117, folds=10, repeats=1, epochs=100, peers=("torch", "torch-processes", "keras")),
    Work("span-aed", "conversion", 676, folds=5, repeats=5, epochs=500, peers=("torch", "torch-processes")),
)


def side_by_side(work: Work, python_of: Callable[[str], object] = peer_python) -> Iterator[tuple[object, ...]]:
    """forecog with an empty compilation cache, then again with it, then each peer.

    A peer uses the cores as its library chooses. With `-processes` it has a process a core, each taking whole folds.
    """
    with tempfile.TemporaryDirectory() as folder:
        table = work.write_table(Path(folder, "cohort.csv"))
        cold, warm = (work.run(sys.executable, "forecog", table, JAX_COMPILATION_CACHE_DIR=folder) for _ in range(2))

        def row(engine: str, timing: Timing) -> tuple[object, ...]:
            ratios = (f"{timing.seconds / ours.seconds:.1f}x" if engine in work.peers else "" for ours in (cold, warm))
            return (
                work,
                engine,
                timing.seconds,
                timing.cpu_seconds,
                round(timing.peak_mb),
                *ratios,
                timing.output.strip(),
            )

        yield row("forecog, cold", cold)
        yield row("forecog, warm", warm)
        for peer in work.peers:
            engine, _, split = peer.partition("-")
            options, env = (("--processes", os.cpu_count()), {"OMP_NUM_THREADS": "1"}) if split else ((), {})
            yield row(peer, work.run(python_of(engine), engine, table, *options, **env))


if __name__ == "__main__":
    chosen = [work for work in WORKS if work.model in sys.argv[1:]] or WORKS
    chosen = [replace(work, peers=tuple(p for p in work.peers if p in sys.argv) or work.peers) for work in chosen]
    print_table(HEADER, (row for work in chosen for row in side_by_side(work)))
