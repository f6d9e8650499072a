"""What is known of one scan once it has been measured, and its row in the feature table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

from forecog.imaging.sources import Scan

if TYPE_CHECKING:
    import pandas as pd

TEXT_COLUMNS = (
    *("participant", "session", "date", "fingerprint"),
    *("resolution", "change_withheld", "scan", "previous_scan"),
)
CHANGE_REGIONS = ("hippocampus", "ventricles", "whole_brain")


class Agreement(NamedTuple):
    """How alike two registered scans are. Swapping the scans changes none of these figures.

    Attributes
    ----------
    correlation
        Between their intensities in the brain.
    contrast_ratio
        The higher contrast between grey and white matter over the lower.
    blur
        The variance of the Gaussian that would blur the sharper scan to match the other, in squared voxels of at
        least 1 mm, along the axis where it is greatest.
    enhancement
        The percentage of voxels in and around the brain that light up in one scan only.
    """

    correlation: float
    contrast_ratio: float
    blur: float
    enhancement: float


@dataclass(frozen=True)
class Change:
    """A scan's change since the same person's `previous` one.

    Attributes
    ----------
    percent
        The change in each of `CHANGE_REGIONS`. It is empty if the change is withheld.
    withheld
        Why the two scans could not be compared, as a clause about them.
    suspect
        Whether that reason suggests that one of the scans is spoiled, or is somebody else's.
    """

    previous: Scan
    percent: dict[str, float] = field(default_factory=dict)
    withheld: str = ""
    suspect: bool = False

    @property
    def sentence(self) -> str:
        if not self.withheld:
            amounts = (f"{region.replace('_', ' ')} {percent:+.1f}%" for region, percent in self.percent.items())
            return f"Since {self.previous.name}: {', '.join(amounts)}."
        advice = " Check that both are of this participant, and that neither is spoiled." * self.suspect
        return f"No change is given between {self.previous.name} and this scan, since {self.withheld}.{advice}"


@dataclass(frozen=True)
class ScanResult:
    """One measured scan. A figure or feature that is undefined is None.

    Attributes
    ----------
    notes, warnings
        What a reviewer should know. A warning makes the scan doubtful, and a note does not.
    figures
        The figures of quality control.
    features
        The scan's own columns of the feature table.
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
        return [*self.warnings, self.change.sentence] if self.change and self.change.suspect else self.warnings

    @property
    def verdict(self) -> str:
        return "excluded" if self.excluded else "doubtful" if self.all_warnings else "ok"

    @property
    def tracks_change(self) -> bool:
        """The features of format 1 did not."""
        return "-change" in self.fingerprint


def feature_table(results: Sequence[ScanResult]) -> pd.DataFrame:
    """The table that is written as `features.csv`, with a row for each scan."""
    import pandas as pd

    if not results:
        return pd.DataFrame(columns=["participant", "session", "date", "fingerprint", "synthetic", "qc"])
    table = pd.DataFrame(map(_row, results))
    numbers = table.columns.difference([*TEXT_COLUMNS, "synthetic", "qc"])
    return table.astype(dict.fromkeys(numbers[table.dtypes[numbers] != "float64"], float))


def years_between(first: Scan, second: Scan) -> float | None:
    """None unless both scans have a date."""
    from forecog.cohort.arrays import DAYS_A_YEAR

    if not (first.date and second.date):
        return None
    return round((date.fromisoformat(second.date) - date.fromisoformat(first.date)).days / DAYS_A_YEAR, 4)


def _row(result: ScanResult) -> dict[str, object]:
    """A result from an older format has only the columns that it had then."""
    scan, change = result.scan, result.change
    row: dict[str, object] = {"participant": scan.participant, "session": scan.session, "date": scan.date}
    row |= {"fingerprint": result.fingerprint, "synthetic": result.synthetic, "qc": result.verdict, **result.features}
    if not result.tracks_change:
        return row

    percent = change.percent if change else {}
    row |= {f"{region}_change_pct": percent.get(region) for region in CHANGE_REGIONS}
    row["scan_interval_years"] = years_between(change.previous, scan) if change and percent else None
    if resolution := result.figures.get("resolution_mm"):
        # Rounding twice keeps 1.25 mm in one class, whichever way a header has rounded it.
        row["resolution"] = f"{round(resolution, 2):.1f} mm"
        row["change_withheld"] = change.withheld if change else ""
    return row | {"scan": scan.name, "previous_scan": change.previous.name if change else ""}
