"""`forecog demo`: the other commands, run one after another on synthetic data."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import ExitCode, show

_PEOPLE = 600
_SCANS = 3
_NEWCOMERS = 3


def demo(*, output: Annotated[Path, Parameter(alias="-o")] = Path("forecog-demo"), overwrite: bool = False) -> int:
    """Try everything on a synthetic cohort: scans, both papers' models, a saved model and three forecasts.

    Parameters
    ----------
    output
        The folder to write to.
    overwrite
        Replace files there that hold something else.
    """
    from forecog.cli.app import run

    cohort, model, newcomers = output / "cohort.csv", output / "model.forecog", output / "new_people.csv"
    steps = [
        ("simulate", "-n", _PEOPLE, "-o", cohort, "--scans", output / "scans", "--scan-count", _SCANS),
        ("mri", output / "scans", output / "mri", "--voxel-size", 2),
        ("evaluate", cohort, "--task", "conversion", "-o", output / "conversion"),
        ("evaluate", cohort, "--task", "trajectory", "--folds", 4, "-o", output / "trajectory"),
        ("train", cohort, "-o", model),
        ("predict", model, newcomers, "--explain", "-o", output / "forecasts.csv"),
    ]
    _write_newcomers(newcomers, overwrite)
    for step in steps:
        arguments = [str(argument) for argument in step]
        show(f"\n$ forecog {shlex.join(arguments)}")
        if code := run([*arguments, *["--overwrite"] * overwrite]):
            return code
    _show_forecasts(output / "forecasts.csv")
    show("\nAll of this is synthetic, and no evidence of accuracy. Open these in a browser:")
    for report in ("conversion/report.html", "trajectory/report.html", "mri/qc.html"):
        show(f"  {output / report}")
    return ExitCode.DONE


def _write_newcomers(path: Path, overwrite: bool) -> None:
    """The first year of three people from another draw, whom the model has not seen."""
    from forecog import files
    from forecog.cohort.simulation import simulate_cohort

    visits = simulate_cohort(50, seed=1).cohort.to_tidy().query("years < 1.25")
    free = ~visits["diagnosis"].eq("dementia").groupby(visits["participant"]).any()
    names = {person: f"new-{n}" for n, person in enumerate(free.index[free][:_NEWCOMERS], start=1)}
    visits = visits.assign(participant=visits["participant"].map(names)).dropna(subset="participant")
    files.publish(path, files.csv_bytes(visits), overwrite=overwrite)


def _show_forecasts(path: Path) -> None:
    import pandas as pd

    columns = ["participant", "horizon", "risk_dementia", "mmse", "mmse_low", "mmse_high"]
    show(pd.read_csv(path)[columns].to_string(index=False))
