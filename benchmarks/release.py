"""The everyday commands beside those of an earlier commit, with default settings, on fresh synthetic cohorts.

python -m benchmarks.release [--commit 0aef810] [--people 1200 12000]
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import FORECOG, print_table, time_process
from forecog import files, simulate_cohort

ROOT = Path(__file__).parents[1]


def commands(people: int, tables: Path, out: Path) -> dict[str, list]:
    """Each version applies the model that it trained itself, to another cohort of the same size."""
    table, other, model = tables / f"{people}-0.csv", tables / f"{people}-1.csv", out / f"{people}.forecog"
    return {
        "train": ["train", table, "-o", model],
        "evaluate": ["evaluate", table, "-o", out / f"run-{people}"],
        "validate": ["validate", model, other, "-o", out / f"validation-{people}"],
        "predict --explain": ["predict", model, other, "--explain", "-o", out / f"{people}.csv"],
    }


def rows(commit: str, sizes: list[int], scratch: Path) -> Iterator[list]:
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", scratch], input=archive.stdout, check=True)
    sources = {"then": scratch / "src", "now": ROOT / "src"}
    for source in sources.values():
        time_process([FORECOG[0], "-m", "compileall", "-q", source])
    for people in sizes:
        for draw in (0, 1):
            simulation = simulate_cohort(people, seed=int(time.strftime("%Y%m%d")) + draw)
            files.write_csv(scratch / f"{people}-{draw}.csv", simulation.table)
        for name in commands(people, scratch, scratch):
            then, now = (
                time_process([*FORECOG, *commands(people, scratch, scratch / age)[name]], {"PYTHONPATH": str(source)})
                for age, source in sources.items()
            )
            ratio = f"{then.seconds / now.seconds:.1f}x"
            yield [f"`{name}`", f"{people:,}", then.seconds, now.seconds, ratio, round(now.peak_mb)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="0aef810")
    parser.add_argument("--people", type=int, nargs="+", default=[1200, 12_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        header = ["command", "people", "then, s", "now, s", "ratio", "peak MB"]
        print_table(header, rows(options.commit, options.people, Path(scratch)))


if __name__ == "__main__":
    main()
