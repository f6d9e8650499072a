"""The everyday commands beside those of an earlier commit, with default settings, on fresh synthetic cohorts.

python -m benchmarks.release [--commit 0aef810] [--people 1200 12000]
"""

import argparse
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from statistics import median

from benchmarks.timing import FORECOG, REAL_DATA, Timing, print_table, time_process
from forecog import files, open_run, simulate_cohort

ROOT = Path(__file__).parents[1]
HEAD = REAL_DATA / "scans/t1/uih1.nii.gz"
SMALL = 5000
"""Below this many people, times are medians of three."""


def commands(people: int, tables: Path, out: Path) -> dict[str, list]:
    """Each version applies the model that it trained itself, to another cohort of the same size."""
    table, other, model = tables / f"{people}-0.csv", tables / f"{people}-1.csv", out / f"{people}.forecog"
    return {
        "train": ["train", table, "-o", model],
        "evaluate": ["evaluate", table, "-o", out / f"run-{people}"],
        "validate": ["validate", model, other, "-o", out / f"validation-{people}"],
        "predict --explain": ["predict", model, other, "--explain", "-o", out / f"{people}.csv"],
    }


def accuracy(run: Path) -> str:
    """The ensemble's headline C and MMSE error, where the command writes a run."""
    if not run.is_dir():
        return ""
    metrics = open_run(run).metrics.query("model == 'ensemble' and subgroup.isna() and horizon.isna()")
    c_index, error = metrics.set_index("metric").loc[["c_index", "mmse_mae"], "value"]
    return f"{c_index:.3f}, {error:.3f}"


def sources_then_and_now(commit: str, scratch: Path) -> list[Path]:
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", scratch], input=archive.stdout, check=True)
    sources = [scratch / "src", ROOT / "src"]
    time_process([FORECOG[0], "-m", "compileall", "-q", *sources])
    return sources


def head_rows(sources: list[Path], scratch: Path) -> Iterator[list]:
    """The first run of each compiles its kernels."""
    timings = defaultdict(list)
    for turn, (age, source) in product(range(4), enumerate(sources)):
        environment = {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(scratch / f"kernels-{age}")}
        timings[age].append(time_process([*FORECOG, "mri", HEAD, scratch / f"mri-{turn}-{age}"], environment))
    for name, turns in (("`mri`, first run", slice(1)), ("`mri`", slice(1, None))):
        yield [name, "a 1 mm head", *compared(timings[0][turns], timings[1][turns]), "", ""]


def compared(earlier: list[Timing], present: list[Timing]) -> list:
    then, now = (median(each.seconds for each in timings) for timings in (earlier, present))
    return [then, now, f"{then / now:.1f}x", round(max(each.peak_mb for each in present))]


def cohort_rows(sources: list[Path], sizes: list[int], scratch: Path) -> Iterator[list]:
    for people in sizes:
        for draw in (0, 1):
            simulation = simulate_cohort(people, seed=int(time.strftime("%Y%m%d")) + draw)
            files.write_csv(scratch / f"{people}-{draw}.csv", simulation.table)
        timings = defaultdict(list)
        for turn, (age, source) in product(range(3 if people < SMALL else 1), enumerate(sources)):
            for name, command in commands(people, scratch, scratch / f"{turn}-{age}").items():
                timings[name, age].append(time_process([*FORECOG, *command], {"PYTHONPATH": str(source)}))
        for name in commands(people, scratch, scratch):
            outputs = (commands(people, scratch, scratch / f"0-{age}")[name][-1] for age in (0, 1))
            yield [f"`{name}`", f"{people:,}", *compared(timings[name, 0], timings[name, 1]), *map(accuracy, outputs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="0aef810")
    parser.add_argument("--people", type=int, nargs="*", default=[1200, 12_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        sources = sources_then_and_now(options.commit, scratch)
        header = ["command", "people", "then, s", "now, s", "ratio", "peak MB", "C, MAE then", "now"]
        print_table(header, chain(cohort_rows(sources, options.people, scratch), head_rows(sources, scratch)))


if __name__ == "__main__":
    main()
