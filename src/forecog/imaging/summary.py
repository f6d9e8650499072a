"""Gathering a folder's finished scans into the feature table and the group page."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from forecog import files
from forecog.errors import InputError
from forecog.imaging.derivatives import Failure, OutputFolder, Record, ScanPair
from forecog.imaging.pairs import find_pairs
from forecog.imaging.result import TEXT_COLUMNS, ScanResult, feature_table
from forecog.imaging.resume import outdated, some_of
from forecog.imaging.sources import STATE_FOLDER, Inventory

if TYPE_CHECKING:
    import pandas as pd

    from forecog.cohort import Review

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


@dataclass(frozen=True)
class Batch:
    """The outcome of `process_scans`.

    Attributes
    ----------
    features_file, page
        The feature table and the group QC page, which cover every finished scan in the folder.
    rows
        How many scans those are.
    measured
        How many of them this run measured.
    failures, doubtful
        The reasons, by the scan's name. `failures` covers this run's scans only.
    notes
        Anything else that the user should know.
    """

    features_file: Path
    page: Path
    rows: int
    measured: int
    failures: dict[str, str]
    doubtful: dict[str, list[str]]
    notes: tuple[str, ...]

    def features(self) -> pd.DataFrame:
        """Read the feature table.

        Returns
        -------
        pandas.DataFrame
            One row for each finished scan. `read_cohort` takes it as `imaging`.
        """
        import pandas as pd

        return pd.read_csv(self.features_file, converters=dict.fromkeys(TEXT_COLUMNS, str))

    def __repr__(self) -> str:
        return (
            f"{_scans(self.rows)} finished ({self.measured} in this run), "
            f"{len(self.doubtful)} doubtful, {len(self.failures)} failed.\n"
            f"Features: {self.features_file}\nQuality control: {self.page}"
        )


class FolderState(NamedTuple):
    """What a folder of results holds, set against an input.

    Attributes
    ----------
    records, failures
        The scans that are finished, by name, and those that failed.
    stale, waiting
        The names of results that no longer fit the input, and of scans that have no result yet.
    review
        The reviewers' decisions.
    pairs
        Each finished scan with its previous one, by the later one's name.
    """

    records: dict[str, Record]
    failures: list[Failure]
    stale: set[str]
    waiting: set[str]
    review: Review
    pairs: dict[str, ScanPair]


def read_state(folder: OutputFolder, found: Inventory, fingerprint: str | None) -> FolderState:
    """Only results with this `fingerprint` count as finished. Without one, all must share a fingerprint."""
    from forecog.cohort import read_review

    records = folder.records()
    stale = outdated(records, found) | _by_other_methods(records, fingerprint, folder)
    current = {name: record for name, record in records.items() if name not in stale}
    in_input = {scan.name: scan for scan in found.scans}
    failures = [
        failure
        for failure in folder.logged_failures()
        if failure.scan not in current and (failure.scan in in_input or Path(failure.path).exists())
    ]
    waiting = in_input.keys() - current.keys() - {failure.scan for failure in failures}
    review = read_review(folder.root)
    pairs = find_pairs(current, waiting=[in_input[name] for name in waiting], excluded=review.excluded)
    return FolderState(current, failures, stale, waiting, review, pairs)


def gather(
    folder: OutputFolder,
    found: Inventory,
    *,
    fingerprint: str | None,
    chosen: Collection[str],
    measured: int = 0,
    notes: Iterable[str] = (),
) -> Batch:
    """Write the folder's tables and its group page from the records, and sum up the run on the `chosen` scans."""
    from forecog.imaging.qc import write_group_page

    with folder.lock("tables"):
        state = read_state(folder, found, fingerprint)
        results, failures = _results(folder, state), state.failures
        warnings = _warnings(state, results)
        notes = [*notes, *_write_tables(folder, results, failures), *warnings]
        write_group_page(folder, results, failures, warnings, state.review.decisions)
    in_input = {scan.name for scan in found.scans}
    notes += _about("kept from earlier runs, though not in this input", state.records.keys() - in_input)
    review_files = some_of(path.name for path in state.review.files)
    notes += _about(f"excluded in {review_files}", [result.scan.name for result in results if result.excluded])
    withheld = [result.scan.name for result in results if result.change and result.change.withheld]
    notes += _about("given no change, for the reason in the column change_withheld", withheld)
    if found.passed_over:
        notes.append(f"Other images or series passed over, as no T1 or a visit's second one: {found.passed_over}.")
    return Batch(
        features_file=folder.features,
        page=folder.page,
        rows=len(results),
        measured=measured,
        failures={failure.scan: failure.reason for failure in failures if failure.scan in chosen},
        doubtful={result.scan.name: result.all_warnings for result in results if result.verdict == "doubtful"},
        notes=tuple(notes),
    )


def _write_tables(folder: OutputFolder, results: Sequence[ScanResult], failures: Sequence[Failure]) -> list[str]:
    """Write them under the lock "tables", and return anything that the user should be told."""
    import pandas as pd

    from forecog.imaging import templates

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


def _results(folder: OutputFolder, state: FolderState) -> list[ScanResult]:
    excluded = state.review.excluded
    return [
        replace(
            record.result,
            change=folder.change(state.pairs[name]) if name in state.pairs else None,
            excluded=name in excluded,
        )
        for name, record in state.records.items()
    ]


def _warnings(state: FolderState, results: Iterable[ScanResult]) -> list[str]:
    uncompared = [result.scan.name for result in results if result.scan.name in state.pairs and not result.change]
    known = {*state.records, *state.waiting, *state.stale, *(failure.scan for failure in state.failures)}
    return [
        *_copies(state.records),
        *_about("not measured yet, and so not in the table", state.waiting),
        *_about("left out of the table, since the input or the settings have changed", state.stale - state.waiting),
        *_about("still to be compared with the previous one, at the participant level", uncompared),
        *_about("named in the review, but not in this folder", state.review.decisions.keys() - known),
        *state.review.notices,
    ]


def _by_other_methods(records: Mapping[str, Record], fingerprint: str | None, folder: OutputFolder) -> set[str]:
    if fingerprint:
        return {name for name, record in records.items() if record.result.fingerprint != fingerprint}
    if len(fingerprints := {record.result.fingerprint for record in records.values()}) > 1:
        raise InputError(
            f"{folder.root} mixes features made by {some_of(fingerprints)}. "
            "Measure all its scans with one set of options, passing --overwrite."
        )
    return set()


def _copies(records: Mapping[str, Record]) -> list[str]:
    """One image under two participants would sit on both sides of a split. Its volumes tell it in any format."""
    names = defaultdict(list)
    for name, record in records.items():
        names[tuple(record.result.features[f"{tissue}_ml"] for tissue in ("gm", "wm", "csf"))].append(name)
    return [f"These are one and the same image: {some_of(same)}." for same in names.values() if len(same) > 1]


def _about(what: str, names: Collection[str]) -> list[str]:
    return [f"{_scans(len(names))} {what}: {some_of(names)}."] if names else []


def _scans(count: int) -> str:
    return f"{count:,} scan{'s' * (count != 1)}"
