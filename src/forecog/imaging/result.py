"""What is known of one scan once it has been measured, and its row in the feature table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from forecog.imaging.sources import Scan

if TYPE_CHECKING:
    import pandas as pd

TEXT_COLUMNS = ("participant", "session", "date", "fingerprint")


@dataclass(frozen=True)
class ScanResult:
    """Plain values only, so that it can be stored as JSON. A figure or feature that is undefined is None."""

    scan: Scan
    fingerprint: str
    synthetic: bool
    notes: list[str]
    warnings: list[str]
    figures: dict[str, float | None]
    features: dict[str, float | None]

    @property
    def verdict(self) -> str:
        return "doubtful" if self.warnings else "ok"


def feature_table(results: Sequence[ScanResult]) -> pd.DataFrame:
    import pandas as pd

    about = pd.DataFrame(
        [(r.scan.participant, r.scan.session, r.scan.date, r.fingerprint, r.synthetic, r.verdict) for r in results],
        columns=[*TEXT_COLUMNS, "synthetic", "qc"],
    )
    return about.join(pd.DataFrame([result.features for result in results], dtype=float))
