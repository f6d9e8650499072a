"""From an image and a mask to a table of features."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from forecog.errors import InputError
from forecog.jit import loop
from forecog.radiomics.firstorder import histogram_features, intensity_features, robust_features
from forecog.radiomics.glcm import glcm_features
from forecog.radiomics.images import AlignedPair, Source, align
from forecog.radiomics.mesh import Lattice
from forecog.radiomics.names import CLASSES, FEATURES, feature_names
from forecog.radiomics.neighbourhood import gldm_features, ngtdm_features
from forecog.radiomics.roi import ROI, Binning, UndefinedFeature
from forecog.radiomics.shape import axis_features, size_features
from forecog.radiomics.sizes import glrlm_features, glszm_features
from forecog.workers import Workers

if TYPE_CHECKING:
    import pandas as pd

MAX_LABELS = 10_000
# A mask saved with a scale factor reads back as nearly whole numbers.
_ROUNDING = 0.01


@dataclass(frozen=True)
class RunLengths:
    """The voxels of one label, as ranges of positions in the flattened mask."""

    starts: np.ndarray
    lengths: np.ndarray
    size: int

    def positions(self) -> np.ndarray:
        positions = np.empty(self.size, np.int64)
        _expand(self.starts, self.lengths, positions)
        return positions


def find_labels(mask: np.ndarray, name: str) -> dict[int, RunLengths]:
    """Each label's voxels, in rising order of label. Zero and NaN are the background."""
    flat = mask.ravel()
    if flat.dtype.kind == "f" and np.isnan(flat.max()):
        flat = np.where(np.isnan(flat), 0, flat)
    bounds = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]])
    values = _whole_numbers(flat[bounds[:-1]], name)
    order = np.argsort(values, kind="stable")
    values, starts, lengths = values[order], bounds[order], np.diff(bounds)[order]
    cuts = np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [values.size]])
    if (count := np.count_nonzero(values[cuts[:-1]])) > MAX_LABELS:
        raise InputError(
            f"{name} has {count:,} labels, over the limit of {MAX_LABELS:,}. Check that the image comes first "
            "and the mask second."
        )
    return {
        int(values[first]): RunLengths(starts[first:last], lengths[first:last], int(lengths[first:last].sum()))
        for first, last in pairwise(cuts)
        if values[first]
    }


def _whole_numbers(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind == "f":
        wrong = ~np.isclose(values, np.rint(values), rtol=0, atol=_ROUNDING) | (np.abs(values) > np.float64(2**53))
        # Rounding must not turn a region into background, as it would the 1/255 of a scaled mask.
        background = values[np.abs(values).argmin()] if np.abs(values).max() > 0.5 else 0
        wrong |= (np.abs(values) < 0.5) & (np.abs(values - background) > _ROUNDING / 100)
        if wrong.any():
            raise InputError(
                f"{name} holds values such as {values[wrong][0]:g}, which are not labels. Give the image first and "
                "a mask of whole numbers second; threshold a probability map beforehand."
            )
        values = np.rint(values).astype(np.int64)
    # NumPy sorts 16-bit integers in linear time.
    return values.astype(np.int16) if max(-int(values.min()), int(values.max())) < 2**15 else values


@loop()
def _expand(starts: np.ndarray, lengths: np.ndarray, positions: np.ndarray) -> None:
    done = 0
    for run in range(starts.size):
        for step in range(lengths[run]):
            positions[np.uint64(done + step)] = starts[run] + step
        done += lengths[run]


class _Group(NamedTuple):
    """Features that are defined, or left blank, together."""

    family: str
    title: str
    measure: Callable[[ROI], dict[str, float]]
    needs_levels: bool


_GROUPS = (
    _Group("shape", "shape", size_features, False),
    _Group("shape", "axis lengths", axis_features, False),
    _Group("firstorder", "firstorder", intensity_features, False),
    _Group("firstorder", "RobustMeanAbsoluteDeviation", robust_features, False),
    _Group("firstorder", "Entropy, Uniformity", histogram_features, True),
    _Group("glcm", "glcm", glcm_features, True),
    _Group("gldm", "gldm", gldm_features, True),
    _Group("glrlm", "glrlm", glrlm_features, True),
    _Group("glszm", "glszm", glszm_features, True),
    _Group("ngtdm", "ngtdm", ngtdm_features, True),
)


def extract_features(
    image: Source,
    mask: Source,
    *,
    spacing: Sequence[float] | None = None,
    labels: Iterable[int] | None = None,
    classes: Iterable[str] = CLASSES,
    bin_count: int | None = None,
    bin_width: float | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Measure shape, intensity and texture in each region of a mask.

    Parameters
    ----------
    image
        A 3-D image, as an array, a nibabel image or a path.
    mask
        The regions, in any of the same forms. It holds whole numbers, with 0 for the background.
    spacing
        The voxel size in mm along each axis, if both are bare arrays. The default is 1 mm.
    labels
        The regions to measure, in the order of the rows. The default is every label, in increasing order.
    classes
        The classes of features, among shape, firstorder, glcm, gldm, glrlm, glszm and ngtdm. The default is all.
    bin_count
        The number of grey levels that each region's range of intensities is divided into. The default is 32.
    bin_width
        The width of a grey level in the image's units, to use in place of `bin_count`.
    threads
        How many regions to measure at once. The default is one for each CPU.

    Returns
    -------
    pandas.DataFrame
        One row for each `label`, with the features under PyRadiomics' names and lengths in mm. `voxels` counts those
        that were measured, and `nan_voxels` those left out for having no finite intensity. `gaps` says why any feature
        is blank.

    Examples
    --------
    >>> image = np.arange(27.0).reshape(3, 3, 3)
    >>> extract_features(image, image > 0, spacing=(1, 1, 2)).original_shape_VoxelVolume.item()
    52.0
    """
    import pandas as pd

    binning = Binning.choose(bin_count, bin_width)
    return pd.DataFrame(feature_columns(image, mask, spacing, labels, classes, binning, threads))


def feature_columns(
    image: Source,
    mask: Source,
    spacing: Sequence[float] | None,
    labels: Iterable[int] | None,
    classes: Iterable[str],
    binning: Binning,
    threads: int | None,
) -> dict[str, np.ndarray]:
    """The columns of `extract_features`, for a caller that would spend longer importing pandas than measuring."""
    classes = _checked_classes(classes)
    if threads is not None and threads < 1:
        raise InputError(f"The number of threads is {threads}. Give 1 or more.")
    labels = None if labels is None else _checked_labels(labels)
    extractor = _Extractor.of(align(image, mask, spacing), binning, classes, may_be_empty=labels is not None)
    labels = labels or list(extractor.found)
    largest_first = sorted(labels, key=lambda label: -extractor.found[label].size if label in extractor.found else 0)
    rows = dict(Workers(threads).map(extractor.measure, largest_first))
    return _columns(labels, [rows[label] for label in labels], classes)


class _FeatureRow(NamedTuple):
    features: list[float]
    voxels: int
    nan_voxels: int
    gaps: str


@dataclass(frozen=True)
class _Extractor:
    intensities: np.ndarray
    found: dict[int, RunLengths]
    lattice: Lattice
    binning: Binning
    classes: list[str]

    @classmethod
    def of(cls, pair: AlignedPair, binning: Binning, classes: list[str], *, may_be_empty: bool) -> _Extractor:
        """The extractor keeps no hold on the mask, which may be as large as the image."""
        found = find_labels(pair.mask, pair.mask_name)
        if not found and not may_be_empty:
            raise InputError(f"{pair.mask_name} is empty: every voxel is 0. Give a mask with at least one region.")
        return cls(pair.image.ravel(), found, Lattice.of(pair.image.shape, pair.axes), binning, classes)

    def measure(self, label: int) -> _FeatureRow:
        if label not in self.found:
            return self._blank(0, "the mask has no voxel with this label")
        runs = self.found[label]
        region = self._region(runs)
        if region is None:
            return self._blank(runs.size, "no voxel has a finite intensity")
        features, gaps = _features(region, self.classes)
        return _FeatureRow(features, region.size, runs.size - region.size, gaps)

    def _region(self, runs: RunLengths) -> ROI | None:
        positions = runs.positions()
        values = self.intensities.take(positions).astype(np.float64, copy=False)
        if self.intensities.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            positions, values = positions[finite], values[finite]
        return ROI(positions, values, self.lattice, self.binning) if values.size else None

    def _blank(self, left_out: int, reason: str) -> _FeatureRow:
        return _FeatureRow([math.nan] * len(feature_names(self.classes)), 0, left_out, f"all features: {reason}.")


def _features(region: ROI, classes: list[str]) -> tuple[list[float], str]:
    """The features in the table's order, and a sentence for each reason to leave some blank."""
    measured: dict[str, dict[str, float]] = {family: {} for family in classes}
    gaps: dict[str, list[str]] = {}
    for group in (group for group in _GROUPS if group.family in classes):
        try:
            if group.needs_levels and region.obstacle:
                raise UndefinedFeature(region.obstacle)
            measured[group.family] |= group.measure(region)
        except UndefinedFeature as gap:
            gaps.setdefault(str(gap), []).append(group.title)
    features = [measured[family].get(name, math.nan) for family in classes for name in FEATURES[family]]
    return features, " ".join(f"{', '.join(titles)}: {reason}." for reason, titles in gaps.items())


def _columns(labels: list[int], rows: list[_FeatureRow], classes: list[str]) -> dict[str, np.ndarray]:
    features, voxels, nan_voxels, gaps = map(np.array, zip(*rows, strict=True))
    named = dict(zip(feature_names(classes), features.T, strict=True))
    return {"label": np.array(labels), **named, "voxels": voxels, "nan_voxels": nan_voxels, "gaps": gaps}


def _checked_classes(classes: Iterable[str]) -> list[str]:
    chosen = {name.lower() for name in ([classes] if isinstance(classes, str) else classes)}
    if not chosen or not chosen <= set(CLASSES):
        problem = f'"{min(chosen - set(CLASSES))}" is not a feature class' if chosen else "No feature class was chosen"
        raise InputError(f"{problem}. Choose from {', '.join(CLASSES)}.")
    return [name for name in CLASSES if name in chosen]


def _checked_labels(labels: Iterable[int]) -> list[int]:
    chosen = list(dict.fromkeys(labels))
    if not chosen or not all(isinstance(label, Real) and label and label % 1 == 0 for label in chosen):
        raise InputError(f"The labels are {chosen}. Give whole numbers other than 0, which is the background.")
    return [int(label) for label in chosen]
