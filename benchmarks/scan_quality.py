"""What quality control makes of every real scan, and which real pairs are given a change.

python -m benchmarks.scan_quality [--keep DIR]    DIR keeps the results for the next run
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.timing import REAL_DATA, print_table
from forecog.imaging import Method, process_scans
from forecog.imaging.change import measure_change
from forecog.imaging.derivatives import OutputFolder, Record, ScanPair
from forecog.imaging.derivatives.images import read_timepoint
from forecog.imaging.pairs import judge_change, protocol_difference
from forecog.imaging.quality import CHECKS
from forecog.imaging.result import Agreement

FIGURES = ("cut_surface_cm2", "resolution_mm", "template_distance")
PAIRS = (
    *(("M1003", "M1023"), ("M1004", "M1024"), ("M1005", "M1025"), ("long12_1", "long12_2")),
    *(("long01_1", "long01_2"), ("ms07", "ms07b"), ("IXI013", "IXI211")),
)


def scans(records: dict[str, Record]) -> Iterator[tuple[object, ...]]:
    for name, record in records.items():
        figures = record.result.figures
        failed = [check for check in CHECKS if not CHECKS[check].passes(figures[check])]
        yield name, *(figures[figure] for figure in FIGURES), ", ".join(failed)


def pairs(records: dict[str, Record], folder: OutputFolder) -> Iterator[tuple[object, ...]]:
    for names in PAIRS:
        both = [records[name] for name in names]
        percent, agreement = measure_change(*(read_timepoint(folder.outputs(record.scan)) for record in both))
        from_headers, from_images = (
            protocol_difference(ScanPair(*both)),
            judge_change(ScanPair(*both), percent, agreement),
        )
        figures = (f"{figure:.3f}" for figure in agreement)
        yield " to ".join(names), percent["hippocampus"], *figures, from_headers, from_images.withheld


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        paths = sorted((REAL_DATA / "scans").glob("**/t1/*"))
        listing = pd.DataFrame({"participant": [path.name.partition(".")[0] for path in paths], "path": paths})
        listing.to_csv(Path(scratch, "scans.csv"), index=False)
        folder = OutputFolder(parser.parse_args().keep or Path(scratch, "out"))
        process_scans(Path(scratch, "scans.csv"), folder.root, method=Method(voxel_size=4), overwrite=True)

        records = {record.scan.participant: record for record in folder.records().values()}
        print_table(("scan", *FIGURES, "checks failed"), scans(records))
        header = ("pair", "hippocampus (%)", *Agreement._fields, "withheld before registering", "withheld after")
        print_table(header, pairs(records, folder))


if __name__ == "__main__":
    main()
