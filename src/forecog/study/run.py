"""A run folder: opening a finished one, and writing one so that it can resume and never looks finished too soon.

`provenance.json` is written last, and marks the run as finished. Until then its fits are kept under
`private/fits/`, in a folder named by the fingerprint of the input and settings.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from forecog import files
from forecog.errors import InputError
from forecog.evaluation import HeldOut
from forecog.report.trial import TRIAL_FILES
from forecog.study.predictions import predictions
from forecog.study.private import FORMAT, read_held_out

PROVENANCE = "provenance.json"
REPEATED_MEASURES = "private/held_out/repeated.parquet"
_RESULTS = (PROVENANCE, "report.html", "metrics.csv", "study.toml", "figures", "tables", "private/predictions.csv")


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run."""

    folder: Path
    provenance: Mapping[str, Any]

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def fingerprint(self) -> str:
        return self.provenance["fingerprint"]

    @cached_property
    def metrics(self) -> pd.DataFrame:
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
        """The findings that anything built on these forecasts should pass on. Format 1 kept only the audits'."""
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
        """Each person's held-out forecasts and outcomes at any `horizons`, in years. Not safe to share."""
        return predictions(self.held_out, horizons)


def open_run(folder: files.PathLike) -> Run:
    """Open what `evaluate`, `reproduce` or `validate` wrote."""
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
