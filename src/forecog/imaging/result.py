"""What is known of one scan once it has been measured, and its row in the feature table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from forecog.imaging.sources import Scan

if TYPE_CHECKING:
    import pandas as pd

TEXT_COLUMNS = ("participant", "session", "date", "fingerprint", "scan", "previous_scan")
CHANGE_REGIONS = ("hippocampus", "ventricles", "whole_brain")
_DAYS_A_YEAR = 365.25


@dataclass(frozen=True)
class Change:
    """A scan against the person's `previous` one. `percent` is empty if the two could not be compared."""

    previous: Scan
    percent: dict[str, float]
    warnings: list[str]


@dataclass(frozen=True)
class ScanResult:
    """A figure or feature that is undefined is None.

    Attributes
    ----------
    notes, warnings
        What a reviewer should know. A warning makes the scan doubtful.
    figures
        Those of quality control.
    change, excluded
        What the person's earlier scans and the review add, when a folder is gathered.
    """

    scan: Scan
    fingerprint: str
    synthetic: bool
    notes: list[str]
    warnings: list[str]
    figures: dict[str, float | None]
    features: dict[str, float | None]
    change: Change | None = None
    excluded: bool = False

    @property
    def all_warnings(self) -> list[str]:
        return self.warnings + (self.change.warnings if self.change else [])

    @property
    def verdict(self) -> str:
        return "excluded" if self.excluded else "doubtful" if self.all_warnings else "ok"

    @property
    def tracks_change(self) -> bool:
        """The features of format 1 did not."""
        return "-change" in self.fingerprint


def feature_table(results: Sequence[ScanResult]) -> pd.DataFrame:
    import pandas as pd

    about = pd.DataFrame(
        [(r.scan.participant, r.scan.session, r.scan.date, r.fingerprint, r.synthetic, r.verdict) for r in results],
        columns=[*TEXT_COLUMNS[:4], "synthetic", "qc"],
    )
    table = about.join(pd.DataFrame([result.features for result in results], dtype=float))
    if not any(result.tracks_change for result in results):
        return table
    names = [(result.scan.name, result.change.previous.name if result.change else "") for result in results]
    changes = pd.DataFrame(map(_change_features, results), dtype=float)
    return table.join(changes).join(pd.DataFrame(names, columns=TEXT_COLUMNS[4:]))


def _change_features(result: ScanResult) -> dict[str, float | None]:
    percent, years = {}, None
    if change := result.change:
        percent = change.percent
        if percent and result.scan.date and change.previous.date:
            interval = date.fromisoformat(result.scan.date) - date.fromisoformat(change.previous.date)
            years = round(interval.days / _DAYS_A_YEAR, 4)
    return {f"{region}_change_pct": percent.get(region) for region in CHANGE_REGIONS} | {"scan_interval_years": years}
