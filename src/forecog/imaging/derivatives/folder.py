"""The folder of results. A scan's record is written last and removed first, so it marks the scan as finished."""

from __future__ import annotations

import json
import os
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from forecog import __version__, files
from forecog.errors import InputError
from forecog.files import file_digest, fingerprint
from forecog.imaging.result import Change, ScanResult
from forecog.imaging.sources import STATE_FOLDER, PulseSequence, Scan, as_text
from forecog.stored import Document, Format, add, rename

SPACE = "MNI152NLin2009cSym"
_RECORD = "record.json"
_CHANGE = "change.json"
_VERSION = "ForecogFormat"
_OUTPUTS = {
    "corrected": "desc-preproc_T1w.nii.gz",
    "corrected_sidecar": "desc-preproc_T1w.json",
    "gm": "label-GM_probseg.nii.gz",
    "wm": "label-WM_probseg.nii.gz",
    "csf": "label-CSF_probseg.nii.gz",
    "tissues": "dseg.nii.gz",
    "lesions": "label-lesion_mask.nii.gz",
    "regions": "atlas-CerebrA_dseg.nii.gz",
    "mni_scan": f"space-{SPACE}_desc-preproc_T1w.nii.gz",
    "mni_sidecar": f"space-{SPACE}_desc-preproc_T1w.json",
    "mni_tissues": f"space-{SPACE}_dseg.nii.gz",
    "deformation": f"from-T1w_to-{SPACE}_mode-image_xfm.nii.gz",
    "affine": f"from-T1w_to-{SPACE}_mode-image_xfm.json",
    "thumbnail": "qc.jpg",
    "page": "qc.html",
}


def _warning_becomes_reason(change: Document) -> None:
    """Format 2 withheld a change only where the scans correlated poorly, and said so in a warning."""
    if "percent" in change:
        suspect = bool(change.pop("warnings"))
        change.update(withheld="they correlate poorly" if suspect else "", suspect=suspect)


_FROM_1 = (
    rename("doubts", "warnings"),
    rename("content", "checksum"),
    add("scan.contrast_agent", False),
    add("scan.orientation", ""),
)
_FROM_2 = (add("scan.spm_matrix", False), add("scan.sequence", {}), _warning_becomes_reason)
FORMAT = Format("MRI output", "Measure its scans again.", [_FROM_1, _FROM_2])
_STORED_OF_RESULT = ("fingerprint", "synthetic", "notes", "warnings", "figures", "features")


@dataclass(frozen=True)
class Checksum:
    """The `digest` of a scan's files, and a `stamp` of their sizes and times that spares reading them again."""

    stamp: str
    digest: str

    @classmethod
    def of(cls, scan: Scan, known: Checksum | None = None) -> Checksum | None:
        """None if the files cannot be read."""
        try:
            files = tuple(scan.files())
            stamp = fingerprint([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, files)])
            if known and known.stamp == stamp:
                return known
            return cls(stamp, _digest(files, scan.series + scan.orientation))
        except OSError:
            return None


@dataclass(frozen=True)
class Record:
    """A scan's result, and the checksum of the files that it came from."""

    result: ScanResult
    checksum: Checksum

    @property
    def scan(self) -> Scan:
        return self.result.scan

    def renewed_for(self, scan: Scan) -> Record | None:
        """This record as it applies to `scan`, which may have been moved since. None if it is another scan."""
        if _identity(scan) != _identity(self.scan):
            return None
        checksum = Checksum.of(scan, self.checksum if scan == self.scan else None)
        if checksum is None:  # The raw scan was archived, or its drive is away: that changes no result.
            return self if scan.path == self.scan.path else None
        return Record(replace(self.result, scan=scan), checksum) if checksum.digest == self.checksum.digest else None


@dataclass(frozen=True)
class ScanPair:
    """A scan and the same person's previous one."""

    previous: Record
    current: Record

    @property
    def key(self) -> str:
        """A digest of all that the change between them depends on."""
        both = (self.previous, self.current)
        images = [(each.scan.name, each.checksum.digest, each.result.fingerprint) for each in both]
        sequences = [each.scan.sequence for each in both if any(each.scan.sequence)]
        return fingerprint([*images, *sequences])


def record_to_json(record: Record) -> dict[str, Any]:
    scan = record.scan
    as_text = {"path": str(scan.path), "spm_maps": list(map(str, scan.spm_maps)), "sequence": scan.sequence._asdict()}
    return {
        "checksum": vars(record.checksum),
        "scan": vars(scan) | as_text,
        **{key: getattr(record.result, key) for key in _STORED_OF_RESULT},
    }


def record_from_json(stored: dict[str, Any]) -> Record:
    scan = stored["scan"] | {
        "path": Path(stored["scan"]["path"]),
        "spm_maps": tuple(map(Path, stored["scan"]["spm_maps"])),
        "sequence": PulseSequence(**stored["scan"]["sequence"]),
    }
    result = ScanResult(scan=Scan(**scan), **{key: stored[key] for key in _STORED_OF_RESULT})
    return Record(result, Checksum(**stored["checksum"]))


def change_to_json(pair: ScanPair, change: Change) -> dict[str, Any]:
    return {**vars(change), "previous": change.previous.name, "key": pair.key}


def change_from_json(pair: ScanPair, stored: dict[str, Any]) -> Change | None:
    """None if it was measured between other scans than these."""
    if stored["key"] != pair.key:
        return None
    return Change(pair.previous.scan, stored["percent"], stored["withheld"], stored["suspect"])


def _identity(scan: Scan) -> tuple[str, ...]:
    return scan.participant, scan.session, scan.date


def _digest(files: tuple[Path, ...], options: str) -> str:
    return fingerprint([options, *map(file_digest, files)])


@dataclass(frozen=True)
class Failure:
    """Why a scan has no result. `traceback` is kept where the cause may be a fault in forecog."""

    scan: str
    participant: str
    path: str
    reason: str
    traceback: str = ""

    @classmethod
    def of(cls, scan: Scan, reason: str, traceback: str = "") -> Failure:
        return cls(scan.name, scan.participant, as_text(str(scan.path)), as_text(reason), traceback)


@dataclass(frozen=True)
class OutputFolder:
    """The folder that `forecog mri` writes. Several runs may share it, each holding a lock on the scan in hand."""

    root: Path

    @property
    def features(self) -> Path:
        return self.root / "features.csv"

    @property
    def failures(self) -> Path:
        return self.root / "failures.csv"

    @property
    def page(self) -> Path:
        return self.root / "qc.html"

    @property
    def description(self) -> Path:
        return self.root / "dataset_description.json"

    def claim(self) -> None:
        """Mark the folder as forecog's, unless it holds something else's results or a newer release's."""
        ours = (self.features, self.failures, self.page, self.description, *self.root.glob("sub-*/"))
        taken = [path for path in ours if path.exists()]
        if taken and _VERSION not in self._read(self.description):
            raise InputError(
                f"{self.root} holds {taken[0].name}, but no dataset_description.json from forecog. "
                "Choose a new or empty folder for the results."
            )
        if not taken:
            self.describe()

    def describe(self) -> None:
        """Mark the folder with this release's format. What the user has added to the description stays."""
        with self.lock("tables"):
            if (stored := self._read(self.description)).get(_VERSION) != FORMAT.version:
                files.write_json(self.description, _DESCRIPTION | stored | _PROVENANCE)

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        return files.locked(self.root, f"{STATE_FOLDER}/{name}.lock", wait=wait)

    def outputs(self, scan: Scan) -> dict[str, Path]:
        return {kind: self._path(scan, ending) for kind, ending in _OUTPUTS.items()}

    def is_whole(self, scan: Scan) -> bool:
        """Whether none of a scan's files has been deleted."""
        return all(path.exists() for path in self.outputs(scan).values())

    def record(self, scan: Scan) -> Record | None:
        return self._record_at(self._path(scan, _RECORD))

    def records(self) -> dict[str, Record]:
        """Every finished scan in the folder, in order of name."""
        paths = (path for depth in ("", "ses-*/") for path in self.root.glob(f"sub-*/{depth}anat/sub-*_{_RECORD}"))
        records = filter(None, map(self._record_at, paths))
        return {record.scan.name: record for record in sorted(records, key=lambda record: record.scan.name)}

    def finish(self, record: Record) -> None:
        """Write a scan's record, which marks it as finished."""
        files.write_json(self._path(record.scan, _RECORD), {_VERSION: FORMAT.version, **record_to_json(record)})

    def change(self, pair: ScanPair) -> Change | None:
        """The stored change between these very scans, if there is one."""
        stored = self._read(self._path(pair.current.scan, _CHANGE))
        with suppress(KeyError):
            FORMAT.upgrade(stored, stored[_VERSION])
            return change_from_json(pair, stored)
        return None

    def finish_change(self, pair: ScanPair, change: Change) -> None:
        path = self._path(pair.current.scan, _CHANGE)
        files.remove_partials(path.parent, f"-{path.name}")
        files.write_json(path, {_VERSION: FORMAT.version, **change_to_json(pair, change)})

    def clear(self, scan: Scan) -> None:
        """Remove a scan's files. The caller holds its lock."""
        for path in (
            self._path(scan, _RECORD),
            self._path(scan, _CHANGE),
            *self.outputs(scan).values(),
            self._log(scan.name),
        ):
            files.remove(path)
            files.remove_partials(path.parent, f"-{path.name}")

    def forget(self, scan: Scan) -> None:
        """Clear a scan that will not be measured under this name again, and drop the folders that this empties."""
        with self.lock(scan.name):
            self.clear(scan)
            with suppress(OSError):
                os.removedirs(self._path(scan, _RECORD).parent)

    def log(self, failure: Failure) -> None:
        files.write_json(self._log(failure.scan), asdict(failure))

    def logged_failures(self) -> list[Failure]:
        return [Failure(**log) for log in map(self._read, sorted(self.root.glob("logs/sub-*.json"))) if log]

    def _path(self, scan: Scan, ending: str) -> Path:
        return self.root.joinpath(*scan.folders, "anat", f"{scan.name}_{ending}")

    def _log(self, name: str) -> Path:
        return self.root / "logs" / f"{name}.json"

    def _record_at(self, path: Path) -> Record | None:
        stored = self._read(path)
        with suppress(KeyError, TypeError):  # A damaged record counts as none, so its scan is measured again.
            FORMAT.upgrade(stored, stored[_VERSION])
            return record_from_json(stored)
        return None

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            stored = dict(json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
        if not isinstance(version := stored.get(_VERSION, 1), int):
            return {}
        FORMAT.require_known(version, path)
        return stored


_DESCRIPTION = {
    "Name": "Tissues, regions and radiomics of T1 scans",
    "BIDSVersion": "1.10.0",
    "DatasetType": "derivative",
}
_PROVENANCE = {"GeneratedBy": [{"Name": "forecog", "Version": __version__}], _VERSION: FORMAT.version}
