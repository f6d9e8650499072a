"""Where each result lies. A scan's record is written last and removed first, so it alone marks the scan as finished."""

from __future__ import annotations

import json
import os
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from forecog import __version__, files
from forecog.errors import InputError
from forecog.imaging.derivatives.record import (
    FORMAT,
    Record,
    ScanPair,
    change_from_json,
    change_to_json,
    record_from_json,
    record_to_json,
)
from forecog.imaging.result import Change
from forecog.imaging.sources import STATE_FOLDER, Scan, as_text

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
