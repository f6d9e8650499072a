"""The settings that decide a scan's features, and the fingerprint that stands for them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from forecog.errors import InputError

VERSION = 1
"""Rises with any release whose segmentation or radiomics would give a scan other features."""

_VOXEL_SIZES = (1, 2, 3, 4)
_BIN_COUNTS = range(2, 256)


@dataclass(frozen=True, kw_only=True)
class Method:
    """How scans are measured. Features are comparable only if their methods are equal.

    Attributes
    ----------
    voxel_size
        Of the grids on which radiomics are taken, in mm.
    bin_count
        Grey levels in each region.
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
        return f"forecog{VERSION}-{self.voxel_size}mm-{self.bin_count}bins{'-spm' * self.spm}"

    @classmethod
    def from_fingerprint(cls, fingerprint: str) -> Method:
        """The method that gave features this fingerprint, if this release can repeat it."""
        if not (settings := re.fullmatch(rf"forecog{VERSION}-(\d)mm-(\d{{1,3}})bins(-spm)?", fingerprint)):
            raise InputError(
                f'This release of forecog cannot measure a scan by the method "{fingerprint}". '
                "Use the program and release that made those features, or measure all the scans again with this one."
            )
        return cls(voxel_size=int(settings[1]), bin_count=int(settings[2]), spm=bool(settings[3]))
