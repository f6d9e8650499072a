"""Every command and Python call, cold and warm, at the usual size and at ten times that.

    python -m benchmarks.interfaces [--seed S] [--only NAME ...] [--people N]

The inputs are synthetic and drawn afresh from the seed, which is today's date unless one is given.
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import nibabel as nib

import forecog
from benchmarks.timing import best_of, print_table, time_command
from forecog import files
from forecog.imaging.simulation import simulate_head, write_scans

SMALL, USUAL, LARGE = 0.2, 1, 10
PEOPLE, SCANS, FOLDS, COHORTS = 1200, 2, 3, 3
SUBGROUPS = ("sex", "apoe4", "education")


@dataclass
class Inputs:
    """Files of one size, each made when it is first asked for."""

    folder: Path
    size: float
    seed: int
    usual_people: int = PEOPLE

    @cached_property
    def people(self) -> int:
        return round(self.usual_people * self.size)

    @cached_property
    def table(self) -> Path:
        files.write_csv(self.folder / "cohort.csv", forecog.simulate_cohort(self.people, seed=self.seed).table)
        return self.folder / "cohort.csv"

    @cached_property
    def model(self) -> Path:
        forecog.fit(forecog.simulate_cohort(self.usual_people, seed=self.seed + 1)).save(self.folder / "model.forecog")
        return self.folder / "model.forecog"

    @cached_property
    def cohorts(self) -> list[Path]:
        """Several tables that together have as many people as `table`."""
        paths = [self.folder / f"clinic-{number}.csv" for number in range(COHORTS)]
        for seed, path in enumerate(paths, start=self.seed + 2):
            files.write_csv(path, forecog.simulate_cohort(self.people // COHORTS, seed=seed).table)
        return paths

    @cached_property
    def cox(self) -> Path:
        forecog.fit(forecog.simulate_cohort(self.usual_people, seed=self.seed + 1), model="cox").save(
            self.folder / "cox.forecog"
        )
        return self.folder / "cox.forecog"

    @cached_property
    def formula(self) -> Path:
        return forecog.publish(self.cox, self.folder / "published")

    @cached_property
    def validations(self) -> list[Path]:
        """The runs of `formula` in each of `cohorts`."""
        results = {table.with_suffix(""): forecog.validate(self.formula, table) for table in self.cohorts}
        return [forecog.write_report(each, folder).parent for folder, each in results.items()]

    @cached_property
    def results(self) -> forecog.Results:
        return forecog.cross_validate(self.table, folds=FOLDS, settings={"ensemble.members": "ridge"})

    @cached_property
    def run(self) -> Path:
        return forecog.write_report(self.results, self.folder / "run").parent

    @cached_property
    def scans(self) -> Path:
        count = max(1, round(SCANS * self.size))
        write_scans(forecog.simulate_cohort(50, seed=self.seed), self.folder / "scans", count=count)
        return self.folder / "scans"

    @cached_property
    def image_and_mask(self) -> tuple[Path, Path]:
        head = simulate_head(voxel_mm=1.8 / self.size ** (1 / 3), seed=self.seed)
        paths = self.folder / "image.nii.gz", self.folder / "mask.nii.gz"
        nib.save(head.image, paths[0])
        nib.save(nib.Nifti1Image(head.regions, head.image.affine), paths[1])
        return paths

    @property
    def out(self) -> Path:
        """A path that holds nothing, so that no earlier result is reused."""
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return self.folder / "out" / "result"


def _evaluate(task: str) -> Callable[[Inputs], list]:
    return lambda given: ["evaluate", given.table, "--task", task, "--folds", FOLDS, "-o", given.out]


def _cross_validate(task: str) -> Callable[[Inputs], object]:
    return lambda given: forecog.cross_validate(given.table, task=task, folds=FOLDS)


TASKS = ("forecast", "conversion", "trajectory")
COMMANDS: dict[str, Callable[[Inputs], list]] = {
    "simulate": lambda given: ["simulate", "-n", given.people, "-o", given.out],
    "check": lambda given: ["check", given.table],
    **{f"evaluate, {task}": _evaluate(task) for task in TASKS},
    "evaluate --added-value": lambda given: [*_evaluate("forecast")(given), "--added-value", "hippocampus"],
    "evaluate --endpoint": lambda given: [*_evaluate("forecast")(given), "--endpoint", "change(cdr_sb) >= 1"],
    "evaluate --subgroups": lambda given: [*_evaluate("forecast")(given), "--subgroups", *SUBGROUPS],
    "evaluate --cohorts": lambda given: ["evaluate", *given.cohorts, "--cohorts", "--folds", FOLDS, "-o", given.out],
    "evaluate --leave-out": lambda given: [
        "evaluate",
        *given.cohorts,
        "--cohorts",
        "--leave-out",
        "cohort",
        "-o",
        given.out,
    ],
    "export": lambda given: ["export", given.table, "--folds", FOLDS, "-o", given.out],
    "train": lambda given: ["train", given.table, "-o", given.out],
    "predict": lambda given: ["predict", given.model, given.table, "-o", given.out],
    "predict --explain": lambda given: ["predict", given.model, given.table, "--explain", "-o", given.out],
    "predict, formula": lambda given: ["predict", given.formula, given.table, "-o", given.out],
    "validate": lambda given: ["validate", given.model, given.table, "-o", given.out],
    "validate, formula": lambda given: ["validate", given.formula, given.table, "-o", given.out],
    "update": lambda given: ["update", given.model, given.table, "-o", given.out],
    "trial": lambda given: ["trial", given.run, "-o", given.out],
    "mri": lambda given: ["mri", given.scans, given.out],
    "radiomics": lambda given: ["radiomics", *given.image_and_mask, "-o", given.out],
}
UNSIZED_COMMANDS: dict[str, Callable[[Inputs], list]] = {
    "--help": lambda given: ["--help"],
    "info": lambda given: ["info", given.model],
    "publish": lambda given: ["publish", given.cox, "-o", given.out],
    "pool": lambda given: ["pool", *given.validations, "-o", given.out],
    "demo": lambda given: ["demo", "-o", given.out],
    "evaluate --models boosting": lambda given: [*_evaluate("forecast")(given), "--models", "boosting"],
}
CALLS: dict[str, Callable[[Inputs], object]] = {
    "simulate_cohort": lambda given: forecog.simulate_cohort(given.people),
    "read_cohort": lambda given: forecog.read_cohort(given.table),
    **{f"cross_validate, {task}": _cross_validate(task) for task in TASKS},
    "cross_validate, subgroups": lambda given: forecog.cross_validate(given.table, folds=FOLDS, subgroups=SUBGROUPS),
    "cross_validate, leave_out": lambda given: forecog.cross_validate(
        forecog.read_cohort(given.cohorts, cohorts=True), leave_out="cohort"
    ),
    "export_folds": lambda given: forecog.export_folds(given.table, given.out, folds=FOLDS),
    "write_report": lambda given: forecog.write_report(_unrendered(given.results), given.out),
    "fit": lambda given: forecog.fit(given.table),
    "load_model, save": lambda given: forecog.load_model(given.model).save(given.out),
    "Model.predict": lambda given: forecog.load_model(given.model).predict(given.table),
    "Model.predict, formula": lambda given: forecog.load_model(given.formula).predict(given.table),
    "validate": lambda given: forecog.validate(given.model, given.table),
    "validate, formula": lambda given: forecog.validate(given.formula, given.table),
    "publish": lambda given: forecog.publish(given.cox, given.out),
    "pool": lambda given: forecog.pool(given.validations).write(given.out),
    "update": lambda given: forecog.update(given.model, given.table),
    "plan_trial": lambda given: forecog.plan_trial(given.run),
    "process_scans": lambda given: forecog.process_scans(given.scans, given.out),
    "extract_features": lambda given: forecog.extract_features(*given.image_and_mask),
}


def _unrendered(results: forecog.Results) -> forecog.Results:
    vars(results).pop("report", None)
    return results


def command_rows(names: list[str], inputs: Callable[[float], Inputs], scratch: Path) -> Iterator[list]:
    """Each command starts with empty caches of compiled code, and keeps them for its later runs."""
    for number, name in enumerate(names):
        arguments, caches = (COMMANDS | UNSIZED_COMMANDS)[name], scratch / f"caches-{number}"
        cold, usual = (time_command(arguments(inputs(USUAL)), caches) for _ in range(2))
        if name in UNSIZED_COMMANDS:
            yield [f"`{name}`", cold.seconds, usual.seconds, "", "", "", round(usual.peak_mb)]
            continue
        small, large = (time_command(arguments(inputs(size)), caches) for size in (SMALL, LARGE))
        ratio = large.seconds / usual.seconds
        yield [f"`{name}`", cold.seconds, usual.seconds, small.seconds, large.seconds, ratio, round(large.peak_mb)]


def _seconds(call: Callable[[Inputs], object], given: Inputs) -> float:
    """The time of one call, once every input that it names has been made."""
    for name in call.__code__.co_names:
        if isinstance(vars(Inputs).get(name), cached_property):
            getattr(given, name)
    return best_of(1, lambda: call(given))


def call_rows(names: list[str], inputs: Callable[[float], Inputs]) -> Iterator[list]:
    for name in names:
        call = CALLS[name]
        first, usual, large = (_seconds(call, inputs(size)) for size in (USUAL, USUAL, LARGE))
        yield [f"`{name}`", first, usual, large, large / usual]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=int(time.strftime("%Y%m%d")))
    parser.add_argument("--only", nargs="+", default=[""], help="the rows whose names start with one of these")
    parser.add_argument("--people", type=int, default=PEOPLE, help="the usual size of a cohort")
    options = parser.parse_args()
    warnings.simplefilter("ignore", forecog.InputWarning)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        inputs = cache(lambda size: Inputs(scratch / f"size-{size}", size, options.seed, options.people))
        commands, calls = (
            [name for name in names if name.startswith(tuple(options.only))]
            for names in (UNSIZED_COMMANDS | COMMANDS, CALLS)
        )
        header = ["command", "cold, s", "warm, s", "a fifth, s", "ten times, s", "ratio", "peak MB"]
        print_table(header, command_rows(commands, inputs, scratch))
        print_table(["call", "first, s", "again, s", "ten times, s", "ratio"], call_rows(calls, inputs))


if __name__ == "__main__":
    main()
