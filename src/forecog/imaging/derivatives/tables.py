"""The files that sum up the folder. They are made afresh from the records after every run."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import pandas as pd

from forecog import files
from forecog.imaging import templates
from forecog.imaging.derivatives.folder import Failure, OutputFolder
from forecog.imaging.result import ScanResult, feature_table
from forecog.imaging.sources import STATE_FOLDER

_TISSUE_NAMES = "index\tname\tabbreviation\n1\tGray Matter\tGM\n2\tWhite Matter\tWM\n3\tCerebrospinal Fluid\tCSF\n"
_ATLAS = {
    "Name": "CerebrA",
    "Description": "The McConnell Brain Imaging Centre's atlas on the ICBM152 2009c symmetric template.",
    "License": "The MNI's notice, in forecog/imaging/templates/COPYING",
}
_NOT_BIDS = (
    "features*.csv",
    "failures.csv",
    "review*.csv",
    "logs/",
    "*qc.html",
    "qc.js",
    "*_qc.jpg",
    "*_record.json",
    "*_change.json",
    "*_xfm.*",
)


def write_tables(folder: OutputFolder, results: Sequence[ScanResult], failures: Sequence[Failure]) -> list[str]:
    """Write them under the lock "tables", and return anything that the user should be told."""
    files.remove_partials(folder.root)
    table = files.csv_bytes(feature_table(results))
    # The digest goes first, so that a run killed in between takes neither table for an edited one.
    files.write_bytes(folder.root / STATE_FOLDER / hashlib.sha256(table).hexdigest(), b"")
    notes = _keep_edits(folder)
    files.write_bytes(folder.features, table)
    if failures:
        files.write_csv(folder.failures, pd.DataFrame(failures).drop(columns="traceback"))
    else:
        files.remove(folder.failures)
    regions = "".join(f"{region.label}\t{region.side} {region.name}\n" for region in templates.REGIONS)
    files.write_text(folder.root / "atlas-CerebrA_dseg.tsv", f"index\tname\n{regions}")
    files.write_json(folder.root / "atlas-CerebrA_description.json", _ATLAS)
    files.write_text(folder.root / "dseg.tsv", _TISSUE_NAMES)
    ignored = folder.root / ".bidsignore"
    patterns = ignored.read_text(errors="replace").splitlines() if ignored.exists() else []
    files.write_text(ignored, "".join(f"{pattern}\n" for pattern in dict.fromkeys([*patterns, *_NOT_BIDS])))
    return notes


def withdraw_tables(folder: OutputFolder) -> list[str]:
    """Take away the summaries of results that are about to be replaced, lest a broken-off run leave them standing."""
    notes = _keep_edits(folder)
    files.remove(folder.features, folder.page)
    return notes


def _keep_edits(folder: OutputFolder) -> list[str]:
    if not folder.features.exists():
        return []
    digest = files.file_digest(folder.features)
    if (folder.root / STATE_FOLDER / digest).exists():
        return []
    copy = folder.features.with_stem(f"features-edited-{digest[:8]}")
    files.write_bytes(copy, folder.features.read_bytes())
    return [f"{folder.features} had been edited. It is made afresh, and the edited table is kept as {copy.name}."]
