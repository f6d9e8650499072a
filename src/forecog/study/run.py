"""A run folder: opening a finished one, and writing one so that it can resume and never looks finished too soon.

`provenance.json` is written last, and marks the run as finished. Until then its fits are kept under
`private/fits/`, in a folder named by the fingerprint of the input and settings."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from forecog import files
from forecog.errors import InputError
from forecog.evaluation import HeldOut
from forecog.report.trial import TRIAL_FILES
from forecog.study.private import FORMAT, REPEATED_MEASURES, predictions, read_held_out
from forecog.study.results import Results
from forecog.study.runner import OtherShardsPending, Runner

PROVENANCE = "provenance.json"
_RESULTS = (PROVENANCE, "report.html", "metrics.csv", "study.toml", "figures", "tables", "private/predictions.csv")


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run folder, as `open_run` gives it. Each file is read when it is first needed.

    Attributes
    ----------
    folder
        The path of the run.
    provenance
        The contents of `provenance.json`: the command, the findings, the libraries' versions and a fingerprint.
    """

    folder: Path
    provenance: Mapping[str, Any]

    @property
    def report(self) -> Path:
        """The path of `report.html`."""
        return self.folder / "report.html"

    @property
    def fingerprint(self) -> str:
        """A digest of the cohort, the settings and forecog's version. Two runs with the same one are the same run."""
        return self.provenance["fingerprint"]

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """The table in `metrics.csv`, which is the same as `Results.metrics`."""
        with FORMAT.opening(self.folder):
            table = pd.read_csv(self.folder / "metrics.csv", dtype={"protocol": "str", "subgroup": "str"})
            return table.astype({"value": float, "horizon": float})

    @cached_property
    def held_out(self) -> HeldOut:
        """The people, their outcomes and their held-out forecasts, from `private/`."""
        if not (self.folder / "private").is_dir():
            raise InputError(f"{self.folder} has no private/ folder, which holds the forecasts. Use the original run.")
        with FORMAT.opening(self.folder):
            return read_held_out(self.folder, self.provenance["format"])

    @property
    def warnings(self) -> list[str]:
        """The findings that anything built on these forecasts should pass on."""
        # A run of format 1 kept only the warnings of its audits.
        audits = [finding for finding in self.provenance.get("findings", ()) if finding.startswith("Audit:")]
        return self.provenance.get("warnings", audits)

    @property
    def unverified(self) -> list[str]:
        """The models that may have learned from the people whom they forecast here. Format 1 does not say."""
        frozen = [next(iter(self.held_out.forecasts))] if self.provenance.get("command") == "validate" else []
        return self.provenance.get("unverified", frozen)

    @property
    def repeated_measures(self) -> pd.DataFrame | None:
        """Every number that a trial could follow, at every visit. Not safe to share, and not kept in format 1."""
        with FORMAT.opening(self.folder):
            kept = REPEATED_MEASURES in self.provenance.get("files", ())
            return pd.read_parquet(self.folder / REPEATED_MEASURES) if kept else None

    def predictions_at(self, horizons: Sequence[float]) -> pd.DataFrame:
        """Give each person's held-out forecasts, and what was observed, at horizons of your choice.

        Parameters
        ----------
        horizons
            The times, in years from the visit that each forecast starts from.

        Returns
        -------
        pandas.DataFrame
            One row for each model, starting visit and horizon. It holds participants' data, so do not share it.
        """
        return predictions(self.held_out, horizons)


def open_run(folder: files.PathLike) -> Run:
    """Open a run folder that was written earlier.

    Parameters
    ----------
    folder
        A folder from `write_report`, or from `forecog evaluate`, `validate` or `reproduce`.

    Returns
    -------
    Run
        The run's metrics and provenance, and its held-out forecasts if it still has its `private/` subfolder.

    Examples
    --------
    >>> forecog.open_run("run").metrics
    """
    folder = Path(folder)
    if not (folder / PROVENANCE).is_file():
        raise InputError(f"{folder} is not a finished run: it has no {PROVENANCE}. Make one with `forecog evaluate`.")
    with FORMAT.opening(folder):
        provenance = json.loads((folder / PROVENANCE).read_text(encoding="utf-8"))
        FORMAT.require_known(provenance["format"], folder)
        FORMAT.upgrade(provenance, provenance["format"])
    return Run(folder, provenance)


@dataclass(frozen=True)
class RunFolder:
    """Where the run with this `fingerprint` goes."""

    path: Path
    fingerprint: str
    overwrite: bool = False

    @property
    def fits(self) -> Path:
        return self.path / "private" / "fits" / self.fingerprint

    def finished(self) -> Run | None:
        """This very run, if it is already here, whole. Raises if other results are in the way."""
        earlier = _provenance(self.path / PROVENANCE)
        if earlier.get("fingerprint") == self.fingerprint:
            return self._whole(earlier)
        resuming = self._replaced.exists() and not earlier
        if not (self.overwrite or resuming) and any((self.path / name).exists() for name in _RESULTS):
            raise InputError(
                f"{self.path} already holds results from another input or other settings. "
                "Choose another folder, or pass --overwrite."
            )
        return None

    def write(self, contents: Mapping[str, files.Contents], provenance: Mapping[str, Any]) -> Run:
        """Replace whatever run is here. Hold the folder's lock."""
        earlier = _provenance(self.path / PROVENANCE) or _provenance(self._replaced)
        files.write_json(self._replaced, earlier)
        files.remove(self.path / PROVENANCE, *reversed(self._listed(earlier)))
        if earlier and earlier.get("fingerprint") != self.fingerprint:
            self._forget_trial_plan()
        for folder in {(self.path / name).parent for name in contents}:
            files.remove_partials(folder)
        for name, content in contents.items():
            files.write_bytes(self.path / name, content)
        record = {"format": FORMAT.version, "fingerprint": self.fingerprint, **provenance, "files": list(contents)}
        files.write_json(self.path / PROVENANCE, record)
        self.forget_fits()
        return Run(self.path, record)

    def forget_fits(self) -> None:
        others = any(each != self.fits for each in self.fits.parent.glob("*"))
        shutil.rmtree(self.fits if others else self.fits.parent, ignore_errors=True)

    def _forget_trial_plan(self) -> None:
        """It was made from the forecasts that are being replaced. Any other file in its folder is the user's."""
        folder = self.path / "trial"
        plan = [folder / name for name in TRIAL_FILES]
        if folder.is_dir():
            files.remove(*plan, folder / files.LOCK_NAME)
            files.remove_empty_folders(*(path.parent for path in plan))

    def _whole(self, provenance: Mapping[str, Any]) -> Run | None:
        """A run that lacks a file is made again, and with `overwrite` so is one whose results no longer open."""
        if not all(path.exists() for path in self._listed(provenance)):
            return None
        run = open_run(self.path)
        if self.overwrite:
            try:
                _ = run.metrics, run.held_out
            except InputError:
                return None
        return run

    @property
    def _replaced(self) -> Path:
        """Holds the provenance of the run being replaced, while this one is written over it."""
        return self.fits / "replaced.json"

    def _listed(self, provenance: Mapping[str, Any]) -> list[Path]:
        paths = (self.path / str(name) for name in provenance.get("files", ()))
        return [path for path in paths if self.path.resolve() in path.resolve().parents]


def _provenance(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


class Analysis(Protocol):
    """An `Evaluation`, a `Reproduction` or a `Validation`."""

    fingerprint: str

    def run(self, runner: Runner) -> Results: ...


def run_in_folder(analysis: Analysis, path: files.PathLike, runner: Runner, *, overwrite: bool = False) -> Run:
    """Carry out `analysis` and write its run folder, unless that folder already holds the same run.

    An interrupted run resumes from the fits that it kept. Raises `OtherShardsPending` if this is a shard and not the
    last to finish.
    """
    folder, shard = RunFolder(Path(path), analysis.fingerprint, overwrite), runner.shard
    if run := folder.finished():
        return run
    with ExitStack() as held:
        held.enter_context(runner.workers.held_to())
        sharded = shard.total > 1
        held.enter_context(files.locked(path, f".lock-{shard.index}-of-{shard.total}" if sharded else files.LOCK_NAME))
        if run := folder.finished():
            return run
        try:
            results = analysis.run(replace(runner, store=folder.fits))
        except OtherShardsPending:
            # Another shard may have written the results, and cleared the fits, while this one was counting them.
            if run := folder.finished():
                return run
            raise
        if sharded:
            held.enter_context(files.locked(path, wait=True))
        return folder.finished() or folder.write(results.files(), results.provenance())


def write_report(results: Results, path: files.PathLike, *, overwrite: bool = False) -> Path:
    """Save a study's results as a run folder, or as a single page.

    Parameters
    ----------
    results
        What `cross_validate`, `validate` or `reproduce` returned.
    path
        The run folder to write. Its `private/` subfolder will hold participants' data. If the name ends in `.html`,
        only the report is written, and that is safe to share.
    overwrite
        Whether to replace different results at `path`.

    Returns
    -------
    pathlib.Path
        The path of the report.

    Examples
    --------
    >>> forecog.write_report(forecog.cross_validate("visits.csv"), "run")
    """
    if Path(path).suffix.lower() == ".html":
        files.publish(path, results.report["report.html"], overwrite=overwrite)
        return Path(path)
    folder = RunFolder(Path(path), results.fingerprint, overwrite)
    with files.locked(path):
        run = folder.finished() or folder.write(results.files(), results.provenance())
    return run.report
