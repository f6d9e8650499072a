"""Which scans a run can reuse, which it must measure, and which results it may not replace unasked."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from forecog.errors import InputError
from forecog.imaging.derivatives import Checksum, OutputFolder, Record
from forecog.imaging.method import Method
from forecog.imaging.sources import Inventory, Scan

_NAMES_SHOWN = 3


@dataclass
class ResumePlan:
    """What a run has to do in a folder that may already hold results.

    Attributes
    ----------
    to_measure
        Scans with no usable result.
    moved
        Records that can be reused, though their images have new paths or times.
    changed
        Scans whose results came from another image, participant, date or orientation.
    misnamed
        Recorded scans whose images now go by another name.
    other_methods
        The fingerprints in the folder that differ from this run's.
    """

    to_measure: list[Scan] = field(default_factory=list)
    moved: list[Record] = field(default_factory=list)
    changed: list[Scan] = field(default_factory=list)
    misnamed: list[Scan] = field(default_factory=list)
    other_methods: set[str] = field(default_factory=set)

    @property
    def replaces(self) -> bool:
        return bool(self.changed or self.misnamed or self.other_methods)

    def require_no_replacement(self, folder: OutputFolder, method: Method) -> None:
        if self.other_methods:
            problem = f"features made by {some_of(self.other_methods)}, which cannot be mixed with {method.fingerprint}"
        elif self.changed:
            names = some_of(scan.name for scan in self.changed)
            problem = f"results from another image, participant, date or orientation for {names}"
        elif self.misnamed:
            problem = f"{some_of(s.name for s in self.misnamed)}, whose image now has another participant or date"
        else:
            return
        raise InputError(f"{folder.root} holds {problem}. Choose another folder, or pass --overwrite to measure again.")


def plan_resume(folder: OutputFolder, found: Inventory, chosen: Sequence[Scan], method: Method) -> ResumePlan:
    """Compare the `chosen` scans of an input with what the folder holds. Nothing is changed."""
    records = folder.records()
    plan = ResumePlan(
        misnamed=misnamed(records, found),
        other_methods={record.result.fingerprint for record in records.values()} - {method.fingerprint},
    )
    for scan in chosen:
        record = records.get(scan.name)
        renewed = record.renewed_for(scan) if record and record.result.fingerprint == method.fingerprint else None
        if record and not renewed:
            plan.changed.append(scan)
        if not (renewed and folder.is_whole(scan)):
            plan.to_measure.append(scan)
        elif renewed != record:
            plan.moved.append(renewed)
    return plan


def misnamed(records: Mapping[str, Record], found: Inventory) -> list[Scan]:
    """Recorded scans whose very image the input now lists under another name, as when a date was corrected."""
    names = {scan.name for scan in found.scans}
    images = {(scan.path, scan.series) for scan in found.scans}
    return [
        record.scan
        for name, record in records.items()
        if name not in names
        and (record.scan.path, record.scan.series) in images
        and (checksum := Checksum.of(record.scan, record.checksum))
        and checksum.digest == record.checksum.digest
    ]


def outdated(records: Mapping[str, Record], found: Inventory) -> set[str]:
    """The names of the records that the input contradicts."""
    changed = {
        scan.name
        for scan in found.scans
        if (record := records.get(scan.name)) and not record.renewed_for(_with_options(scan, record.scan))
    }
    return changed | {scan.name for scan in misnamed(records, found)}


def _with_options(scan: Scan, measured: Scan) -> Scan:
    """The group level is not told the options that scans were measured with."""
    return replace(scan, spm_maps=measured.spm_maps, orientation=measured.orientation, spm_matrix=measured.spm_matrix)


def some_of(names: Iterable[str]) -> str:
    """The first few names, and how many more there are."""
    ordered = sorted(names)
    more = len(ordered) - _NAMES_SHOWN
    return ", ".join(ordered[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
