"""Gathering a folder's finished scans into the feature table and the group page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from forecog.errors import InputError
from forecog.imaging.derivatives import Failure, OutputFolder, Record, ScanPair
from forecog.imaging.history import find_pairs
from forecog.imaging.result import TEXT_COLUMNS, ScanResult
from forecog.imaging.resume import outdated, some_of
from forecog.imaging.sources import Inventory

if TYPE_CHECKING:
    import pandas as pd

    from forecog.cohort import Decision


@dataclass(frozen=True)
class Batch:
    """How a run went.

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
        import pandas as pd

        return pd.read_csv(self.features_file, converters=dict.fromkeys(TEXT_COLUMNS, str))

    def __repr__(self) -> str:
        return (
            f"{_scans(self.rows)} finished ({self.measured} in this run), "
            f"{len(self.doubtful)} doubtful, {len(self.failures)} failed.\n"
            f"Features: {self.features_file}\nQuality control: {self.page}"
        )


class Stock(NamedTuple):
    """What a folder holds of an input. `stale` results no longer fit it, and `waiting` scans have none yet."""

    records: dict[str, Record]
    failures: list[Failure]
    stale: set[str]
    waiting: set[str]
    decisions: dict[str, Decision]
    pairs: dict[str, ScanPair]


def take_stock(folder: OutputFolder, found: Inventory, fingerprint: str | None) -> Stock:
    """Count the scans that have this `fingerprint`, or all of them, which must then share one."""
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
    decisions = read_review(folder.root).decisions
    excluded = {name for name, decision in decisions.items() if decision.excluded}
    pairs = find_pairs(current, waiting=[in_input[name] for name in waiting], excluded=excluded)
    return Stock(current, failures, stale, waiting, decisions, pairs)


def gather(
    folder: OutputFolder,
    found: Inventory,
    *,
    fingerprint: str | None,
    chosen: Collection[str],
    measured: int = 0,
    notes: Iterable[str] = (),
) -> Batch:
    """Write the folder's tables and its group page."""
    from forecog.imaging.derivatives.tables import write_tables
    from forecog.imaging.qc import write_group_page

    with folder.lock("tables"):
        stock = take_stock(folder, found, fingerprint)
        results, failures = _results(folder, stock), stock.failures
        warnings = _warnings(stock, results)
        notes = [*notes, *write_tables(folder, results, failures), *warnings]
        write_group_page(folder, results, failures, warnings, stock.decisions)
    in_input = {scan.name for scan in found.scans}
    notes += _about("kept from earlier runs, though not in this input", stock.records.keys() - in_input)
    notes += _about(f"excluded in {folder.review.name}", [result.scan.name for result in results if result.excluded])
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


def _results(folder: OutputFolder, stock: Stock) -> list[ScanResult]:
    return [
        replace(
            record.result,
            change=folder.change(stock.pairs[name]) if name in stock.pairs else None,
            excluded=name in stock.decisions and stock.decisions[name].excluded,
        )
        for name, record in stock.records.items()
    ]


def _warnings(stock: Stock, results: Iterable[ScanResult]) -> list[str]:
    uncompared = [result.scan.name for result in results if result.scan.name in stock.pairs and not result.change]
    known = {*stock.records, *stock.waiting, *stock.stale, *(failure.scan for failure in stock.failures)}
    return [
        *_copies(stock.records),
        *_about("not measured yet, and so not in the table", stock.waiting),
        *_about("left out of the table, since the input or the settings have changed", stock.stale - stock.waiting),
        *_about("still to be compared with the previous one, at the participant level", uncompared),
        *_about("named in the review, but not in this folder", stock.decisions.keys() - known),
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


def _about(state: str, names: Collection[str]) -> list[str]:
    return [f"{_scans(len(names))} {state}: {some_of(names)}."] if names else []


def _scans(count: int) -> str:
    return f"{count:,} scan{'s' * (count != 1)}"
