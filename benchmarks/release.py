"""The everyday commands beside those of an earlier commit, on fresh synthetic cohorts.

python -m benchmarks.release [--commit 284b907] [--people 1200 12000] [--only NAME ...] [--repeats N] [--limit SECONDS]

Accuracy is that of the first model: held out in a run, or on 1,200 other people where the command writes a model.
"""

import argparse
import math
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks.timing import FORECOG, REAL_DATA, Timing, print_table, time_process
from forecog import files, simulate_cohort

ROOT = Path(__file__).parents[1]
RELEASED = "284b907"
HEAD = REAL_DATA / "scans/t1/uih1.nii.gz"
SMALL = 5000
"""Below this many people, times are medians of three unless `--repeats` is given."""
TEST_PEOPLE = 1200
HEADLINES = {"c_index": "C", "accuracy": "accuracy", "mmse_mae": "MMSE MAE"}
HEADER = ("command", "people", "then, s", "now, s", "ratio", "CPU ratio", "peak MB: then; now", "accuracy then", "now")


@cache
def cohort(scratch: Path, people: int, draw: int) -> Path:
    """A synthetic table. Its seed is today's date, so that nothing has been tuned to it."""
    path = scratch / f"cohort-{people}-{draw}.csv"
    files.write_csv(path, simulate_cohort(people, seed=int(time.strftime("%Y%m%d")) + draw).table)
    return path


@dataclass(frozen=True)
class Version:
    """One version's source, at work on cohorts of one size. Each has its own outputs and caches of compiled code."""

    name: str
    source: Path
    scratch: Path
    people: int = TEST_PEOPLE

    @property
    def table(self) -> Path:
        return cohort(self.scratch, self.people, 0)

    @property
    def other_table(self) -> Path:
        return cohort(self.scratch, self.people, 1)

    @property
    def model(self) -> Path:
        """The model that this version trains on `table`."""
        path = self.scratch / self.name / f"{self.people}.forecog"
        if not path.exists():
            self.run("train", self.table, "-o", path)
        return path

    @property
    def output(self) -> Path:
        return self.scratch / self.name / "output" / "result"

    def run(self, *arguments: object, limit: int = 0) -> Timing:
        caches = {name: str(self.scratch / self.name / name) for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
        return time_process([*FORECOG, *arguments], {"PYTHONPATH": str(self.source), **caches}, limit=limit)

    def run_afresh(self, *arguments: object, limit: int = 0) -> Timing:
        """Run a command with no earlier result in `output` for it to reuse."""
        shutil.rmtree(self.output.parent, ignore_errors=True)
        return self.run(*arguments, limit=limit)

    def accuracy(self, command: str) -> str:
        """The headline figures of what `command` has just written."""
        run = self.output
        if command in ("train", "update"):
            run = self.output.with_name("validation")
            self.run("validate", self.output, cohort(self.scratch, TEST_PEOPLE, 2), "-o", run)
        if not (run / "metrics.csv").exists():
            return ""
        metrics = pd.read_csv(run / "metrics.csv").query("subgroup.isna() and horizon.isna()")
        first = metrics[metrics["model"].eq(metrics["model"].iloc[0])].groupby("metric")["value"].first()
        return ", ".join(f"{label} {first[metric]:.3f}" for metric, label in HEADLINES.items() if metric in first)


COMMANDS: dict[str, Callable[[Version], list]] = {
    "check": lambda given: ["check", given.table],
    "train": lambda given: ["train", given.table, "-o", given.output],
    "predict": lambda given: ["predict", given.model, given.other_table, "--explain", "-o", given.output],
    "evaluate": lambda given: ["evaluate", given.table, "-o", given.output],
    "boosting": lambda given: ["evaluate", given.table, "--models", "boosting", "--folds", 3, "-o", given.output],
    "trajectory": lambda given: ["evaluate", given.table, "--task", "trajectory", "--folds", 3, "-o", given.output],
    "validate": lambda given: ["validate", given.model, given.other_table, "-o", given.output],
    "update": lambda given: ["update", given.model, given.other_table, "-o", given.output],
    "export": lambda given: ["export", given.table, "-o", given.output],
}


def sources_then_and_now(commit: str, scratch: Path) -> dict[str, Path]:
    """Both are compiled to bytecode, as an installation would be."""
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", scratch], input=archive.stdout, check=True)
    sources = {"then": scratch / "src", "now": ROOT / "src"}
    time_process([FORECOG[0], "-m", "compileall", "-q", *sources.values()])
    return sources


def compared(earlier: list[Timing], present: list[Timing]) -> list:
    """The cells for time and memory. Where a run was stopped at the limit, a ratio is only a bound."""
    then, now = (median(each.seconds for each in timings) for timings in (earlier, present))
    cpu_then, cpu_now = (median(each.cpu_seconds for each in timings) for timings in (earlier, present))
    peaks = "; ".join(f"{max(each.peak_mb for each in timings):,.0f}" for timings in (earlier, present))
    if not all(each.finished for each in present):
        return [then, "unfinished", "", "", peaks]
    if not all(each.finished for each in earlier):
        return [f"over {then:,.0f}", now, f"over {math.floor(10 * then / now) / 10}x", "", peaks]
    return [then, now, f"{then / now:.2f}x", f"{cpu_then / cpu_now:.2f}x", peaks]


def cohort_row(name: str, versions: list[Version], repeats: int, limit: int) -> list:
    """The versions take turns, so that both meet the same load."""
    commands = [COMMANDS[name](version) for version in versions]
    turns = [
        [version.run_afresh(*command, limit=limit) for version, command in zip(versions, commands, strict=True)]
        for _ in range(repeats)
    ]
    words = " ".join(str(word) for word in commands[0] if word != "-o" and not isinstance(word, Path))
    accuracies = (version.accuracy(name) for version in versions)
    return [f"`{words}`", f"{versions[0].people:,}", *compared(*map(list, zip(*turns, strict=True))), *accuracies]


def head_rows(versions: list[Version]) -> Iterator[list]:
    """The first run of each compiles its kernels."""
    turns = [[version.run_afresh("mri", HEAD, version.output) for version in versions] for _ in range(4)]
    for name, chosen in (("`mri`, first run", turns[:1]), ("`mri`", turns[1:])):
        yield [name, "a 1 mm head", *compared(*map(list, zip(*chosen, strict=True))), "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default=RELEASED)
    parser.add_argument("--people", type=int, nargs="+", default=[1200, 12_000])
    parser.add_argument("--only", nargs="+", choices=[*COMMANDS, "mri"], default=[*COMMANDS, "mri"])
    parser.add_argument("--repeats", type=int, help="each time is the median of this many")
    parser.add_argument("--limit", type=int, default=300, help="stop a command after this many seconds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        sources = sources_then_and_now(options.commit, scratch)

        def versions(people: int = TEST_PEOPLE) -> list[Version]:
            return [Version(name, source, scratch, people) for name, source in sources.items()]

        rows = (
            cohort_row(name, versions(people), options.repeats or (3 if people < SMALL else 1), options.limit)
            for people in options.people
            for name in options.only
            if name in COMMANDS
        )
        print_table(HEADER, chain(rows, head_rows(versions()) if "mri" in options.only else ()))


if __name__ == "__main__":
    main()
