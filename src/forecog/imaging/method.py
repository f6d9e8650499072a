"""The settings that decide a scan's features, and the fingerprint that stands for them."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from forecog.errors import InputError

VERSIONS = {"volumes": 3, "thickness": 2, "change": 2, "radiomics": 3}
"""A group's version rises with any release that would give a scan other values in that group."""

_VOXEL_SIZES = (1, 2, 3, 4)
_BIN_COUNTS = range(2, 256)


@dataclass(frozen=True, kw_only=True)
class Method:
    """How scans are measured. Features are comparable only if their methods are equal.

    Attributes
    ----------
    voxel_size
        The voxel size of the grids on which radiomics are taken, in mm.
    bin_count
        The number of grey levels in each region.
    spm
        Whether SPM's tissue maps stand in for forecog's.
    """

    voxel_size: int = 1
    bin_count: int = 32
    spm: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.voxel_size, int) or self.voxel_size not in _VOXEL_SIZES:
            raise InputError(f"The voxel size (--voxel-size) is {self.voxel_size} mm. Give 1, 2, 3 or 4.")
        if not isinstance(self.bin_count, int) or self.bin_count not in _BIN_COUNTS:
            raise InputError(f"The number of grey levels (--bin-count) is {self.bin_count}. Give 2 to 255.")

    @property
    def fingerprint(self) -> str:
        """Every group's version, with the settings."""
        return "-".join(["forecog", *self._groups()]) + "-spm" * self.spm

    @classmethod
    def from_fingerprint(cls, *fingerprints: str) -> Method:
        """The method that made features, if this release can repeat it.

        Parameters
        ----------
        fingerprints
            A whole fingerprint, or those of the groups that a model uses, such as `volumes2`.
        """
        settings = re.search(r"-(\d)mm-(\d{1,3})bins", " ".join(fingerprints))
        grids = {"voxel_size": int(settings[1]), "bin_count": int(settings[2])} if settings else {}
        method = cls(**grids, spm=any(each.endswith("-spm") for each in fingerprints))
        repeatable = {method.fingerprint, *(group + "-spm" * method.spm for group in method._groups())}
        if others := sorted(set(fingerprints) - repeatable):
            raise InputError(
                f'This release of forecog cannot measure a scan by the method "{others[0]}". Use features from the '
                "release that made those, or measure all the scans again with this one and train a new model."
            )
        return method

    def _groups(self) -> Collection[str]:
        grids = f"-{self.voxel_size}mm-{self.bin_count}bins"
        return [f"{group}{version}{grids * (group == 'radiomics')}" for group, version in VERSIONS.items()]
