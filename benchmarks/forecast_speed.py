"""The ensemble's speed as whole commands: beside Leaspy on PAQUID's five folds, and on large synthetic cohorts.

python -m benchmarks.forecast_speed {leaspy,scale}
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.forecast_folds import HORIZONS, write_folds
from benchmarks.timing import FORECOG, Timing, peer_python, print_table, time_process
from forecog import simulate_cohort


def beside_leaspy(scratch: Path) -> Iterator[tuple[str, list[Timing]]]:
    """Leaspy starts once for all five folds; forecog starts twice for each."""
    folders, model, timings = write_folds("paquid", 0)[1], scratch / "model.forecog", []
    for folder in folders:
        timings.append(time_process([*FORECOG, "train", folder / "training.csv", "-o", model, "--overwrite"]))
        timings.append(predict(model, folder / "histories.csv", "--horizons", *HORIZONS))
    yield "forecog `train` and `predict`, five folds", timings
    script = Path(__file__).with_name("forecast_leaspy.py")
    yield "Leaspy, five folds", [time_process([peer_python("leaspy"), script, "leaspy", *folders])]


def at_scale(scratch: Path) -> Iterator[tuple[str, list[Timing]]]:
    table, model = scratch / "cohort.csv", scratch / "model.forecog"
    for people, visits in ((50_000, 4), (1200, None)):
        rows = write_cohort(table, people, visits)
        train = time_process([*FORECOG, "train", table, "-o", model, "--overwrite"])
        yield f"`train`, {people:,} people, {rows:,} visits", [train]
    for people, visits in ((1, 4), (100_000, 1), (100_000, 4)):
        rows = write_cohort(table, people, visits)
        yield f"`predict`, {people:,} people, {rows:,} visits", [predict(model, table)]


def predict(model: Path, table: Path, *options: object) -> Timing:
    return time_process([*FORECOG, "predict", model, table, *options, "-o", model.with_name("out.csv"), "--overwrite"])


def write_cohort(path: Path, people: int, visits: int | None) -> int:
    """Copies of up to 5,000 synthetic people's first `visits`, in the tidy layout, with all their inputs."""
    cohort = simulate_cohort(min(people, 5000), seed=0).cohort
    inputs = [name for name, measure in cohort.measures.items() if measure.modality != "context"]
    table = cohort.visits[["participant", "years", "diagnosis", *inputs]].round(3)
    table = table.groupby("participant").head(visits or len(table))
    header, *lines = table.to_csv(index=False).splitlines(keepends=True)
    copies = -(-people // 5000)
    path.write_text(header + "".join(f"{copy}-{line}" for copy in range(copies) for line in lines))
    return copies * len(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["leaspy", "scale"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measured = (beside_leaspy if options.part == "leaspy" else at_scale)(Path(scratch))
        rows = (
            [name, sum(t.seconds for t in runs), sum(t.cpu_seconds for t in runs), max(t.peak_mb for t in runs)]
            for name, runs in measured
        )
        print_table(["work", "seconds", "CPU-s", "peak MB"], rows)


if __name__ == "__main__":
    main()
