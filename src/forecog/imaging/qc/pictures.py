"""Slices of a scan with outlines over them, cut along the template's axes, so every head shows the same views."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.features import WHITE
from forecog.imaging.measure import SegmentedScan
from forecog.imaging.segmentation import Segmentation
from forecog.imaging.segmentation.grid import Grid
from forecog.imaging.segmentation.sampling import sample, sample_labels

_COLOURS = {
    "skull": "#56b4e9",
    "brain": "#ff7043",
    "white": "#f0e442",
    "lesions": "#e040fb",
    "middle_temporal": "#e69fd0",
    "fusiform": "#b39dff",
    "entorhinal": "#2fd6a0",
    "amygdala": "#ff7043",
    "ventricles": "#56b4e9",
    "hippocampus": "#f0e442",
}
_BRIGHTEST = 1.45
"""What is drawn as white, as a multiple of white matter."""
_TILE = 320


class View(NamedTuple):
    """A square slice across `axis` through `centre`, `width` wide, in MNI mm."""

    label: str
    axis: int
    centre: tuple[float, float, float]
    width: float = 216

    def points(self) -> np.ndarray:
        across, up = (axis for axis in range(3) if axis != self.axis)
        offsets = np.linspace(-self.width / 2, self.width / 2, _TILE, dtype=np.float32)
        points = np.broadcast_to(np.reshape(self.centre, (3, 1, 1)), (3, _TILE, _TILE)).astype(np.float32)
        points[across] += offsets
        points[up] -= offsets[:, None]
        return points


class Tile(NamedTuple):
    """One view. `sides` are the letters for its left and right edges."""

    label: str
    sides: str
    scan_jpeg: bytes
    outlines_png: bytes


class Pictures(NamedTuple):
    hippocampi: list[Tile]
    tissues: list[Tile]
    regions: list[Tile]
    warp: list[Tile]
    thumbnail: bytes
    colours: Mapping[str, str] = _COLOURS


_WHOLE_HEAD = (
    View("Axial, low", 2, (0, -18, -14)),
    View("Axial, high", 2, (0, -18, 20)),
    View("Coronal", 1, (0, -20, 8)),
    View("Sagittal, left", 0, (-8, -18, 8)),
)
_REGIONS = (
    View("Axial, at the ventricles", 2, (0, -18, 16), 170),
    View("Coronal, at the amygdalae", 1, (0, -4, -12), 140),
    View("Coronal, at the hippocampi", 1, (0, -22, -8), 140),
    View("Axial, at the hippocampi", 2, (0, -20, -18), 150),
)
_HIPPOCAMPAL_PARTS = {"head": 0.75, "body": 0.35, "tail": 0.1}
"""The share of a hippocampus that lies behind each coronal view."""


def draw(segmented: SegmentedScan) -> Pictures:
    segmentation, normalised = segmented.segmentation, segmented.normalised
    native = Grid(segmentation.corrected.shape, segmentation.transform.affine @ segmentation.affine)

    head = _Slices(_WHOLE_HEAD, native)
    scan = _grey(head.values(segmentation.corrected), normalised.white)
    grey, white, fluid = head.values(segmentation.probabilities)
    masks = {"skull": grey + white + fluid > 0.5, "brain": grey + white > 0.5, "white": white > 0.5}
    tissues = _outlines(masks | {"lesions": head.labels(segmentation.lesions) > 0})
    thumbnail = Image.alpha_composite(scan.convert("RGBA"), tissues.convert("RGBA")).convert("RGB").reduce(2)

    template = _Slices(_WHOLE_HEAD, Grid(templates.SHAPE, templates.AFFINE))
    warped = _Slices(_WHOLE_HEAD, Grid(normalised.image.shape, normalised.affine)).values(normalised.image)
    expected = {
        "skull": template.labels(templates.intracranial()) > 0,
        "white": template.labels(templates.tissues()[1]) > 127,
    }

    regions = [name for name in _COLOURS if name in templates.GROUPS]
    hippocampi = _Slices(_hippocampal_views(segmentation, native), native)
    return Pictures(
        hippocampi=_region_tiles(hippocampi, segmented, ("amygdala", "hippocampus"), width=2),
        tissues=_tiles(_WHOLE_HEAD, scan, tissues),
        regions=_region_tiles(_Slices(_REGIONS, native), segmented, regions),
        warp=_tiles(_WHOLE_HEAD, _grey(warped, WHITE), _outlines(expected)),
        thumbnail=_encode(thumbnail, "JPEG"),
    )


class _Slices:
    """Cuts views, side by side, from volumes on a grid that is placed in MNI space."""

    def __init__(self, views: Sequence[View], grid: Grid) -> None:
        self.views, self._grid = views, grid
        self._points = np.concatenate([view.points() for view in views], axis=2).reshape(3, -1)

    def values(self, volume: np.ndarray) -> np.ndarray:
        return sample(volume, self._grid, self._points, outside=0).reshape(*volume.shape[:-3], _TILE, -1)

    def labels(self, volume: np.ndarray) -> np.ndarray:
        return sample_labels(volume.view(np.uint8), self._grid, self._points).reshape(_TILE, -1)


def _hippocampal_views(segmentation: Segmentation, native: Grid) -> list[View]:
    """Through each hippocampus as it was labelled, or where the template has it if it was not."""
    views = []
    for side, sign in (("left", -1), ("right", 1)):
        (label,) = templates.labels_of("hippocampus", side=side)  # type: ignore[arg-type]
        voxels = np.array(np.unravel_index(np.flatnonzero(segmentation.regions == label), native.shape))
        points = native.affine[:3, :3] @ voxels + native.affine[:3, 3:] if voxels.size else np.c_[[sign * 27, -22, -14]]
        for part, share in _HIPPOCAMPAL_PARTS.items():
            in_slice = np.abs(points[1] - np.quantile(points[1], share, method="nearest")) < 1
            views.append(View(f"{side.capitalize()} {part}, coronal", 1, tuple(points[:, in_slice].mean(axis=1)), 56))
        views.append(View(f"{side.capitalize()}, sagittal", 0, tuple(np.median(points, axis=1)), 76))
    return views


def _region_tiles(slices: _Slices, segmented: SegmentedScan, regions: Sequence[str], width: int = 1) -> list[Tile]:
    labels = slices.labels(segmented.segmentation.regions)
    outlines = _outlines({name: np.isin(labels, templates.GROUPS[name], kind="table") for name in regions}, width)
    scan = _grey(slices.values(segmented.segmentation.corrected), segmented.normalised.white)
    return _tiles(slices.views, scan, outlines)


def _grey(intensities: np.ndarray, white: float) -> Image.Image:
    return Image.fromarray(np.nan_to_num(intensities * (255 / _BRIGHTEST / white)).clip(0, 255).astype(np.uint8))


def _outlines(masks: Mapping[str, np.ndarray], width: int = 1) -> Image.Image:
    numbers = np.zeros(next(iter(masks.values())).shape, np.uint8)
    for number, mask in enumerate(masks.values(), 1):
        numbers[mask & ~ndimage.binary_erosion(mask, iterations=width, border_value=1)] = number
    image = Image.fromarray(numbers)
    image.putpalette(bytes(4) + b"".join(bytes.fromhex(f"{_COLOURS[name][1:]}ff") for name in masks), "RGBA")
    return image


def _tiles(views: Sequence[View], scan: Image.Image, outlines: Image.Image) -> list[Tile]:
    boxes = ((place * _TILE, 0, (place + 1) * _TILE, _TILE) for place in range(len(views)))
    return [
        Tile(
            view.label, "LR" if view.axis else "PA", _encode(scan.crop(box), "JPEG"), _encode(outlines.crop(box), "PNG")
        )
        for view, box in zip(views, boxes, strict=True)
    ]


def _encode(image: Image.Image, kind: str) -> bytes:
    image.save(buffer := io.BytesIO(), kind, quality=88)
    return buffer.getvalue()
