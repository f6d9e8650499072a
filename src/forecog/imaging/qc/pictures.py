"""Slices of a scan with outlines over them, cut along the template's axes, so every head shows the same views."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.features import WHITE
from forecog.imaging.measure import SegmentedScan
from forecog.imaging.qc.pages import COLOURS, Picture, Pictures

_BRIGHTEST = 1.45
"""What is drawn as white, as a multiple of white matter."""
_TILE = 320


class View(NamedTuple):
    """A square slice across `axis` through `centre`, `width` wide, in MNI mm."""

    axis: int
    centre: tuple[float, float, float]
    width: float = 216

    def points(self) -> np.ndarray:
        across, up = (axis for axis in range(3) if axis != self.axis)
        offsets = np.linspace(-self.width / 2, self.width / 2, _TILE)
        points = np.broadcast_to(np.reshape(self.centre, (3, 1, 1)), (3, _TILE, _TILE)).astype(float)
        points[across] += offsets
        points[up] -= offsets[:, None]
        return points


_WHOLE_HEAD = (View(2, (0, -18, -14)), View(2, (0, -18, 20)), View(1, (0, -20, 8)), View(0, (-8, -18, 8)))
_MEDIAL_TEMPORAL = (
    View(2, (0, -18, 16), 170),
    View(1, (0, -10, -12), 140),
    View(1, (0, -26, -8), 140),
    View(0, (-27, -22, -12), 110),
)


def draw(segmented: SegmentedScan) -> Pictures:
    segmentation, normalised = segmented.segmentation, segmented.normalised
    to_scan = np.linalg.inv(segmentation.transform.affine @ segmentation.affine)
    head, close_up = _slicer(_WHOLE_HEAD, to_scan), _slicer(_MEDIAL_TEMPORAL, to_scan)
    warped = _slicer(_WHOLE_HEAD, np.linalg.inv(normalised.affine))
    template = _slicer(_WHOLE_HEAD, np.linalg.inv(templates.AFFINE))

    grey, white, fluid = (head(probability, 1) for probability in segmentation.probabilities)
    scan = _grey(head(segmentation.corrected, 1), normalised.white)
    tissues = _outlines({"skull": grey + white + fluid > 0.5, "brain": grey + white > 0.5, "white": white > 0.5})
    labels = close_up(segmentation.regions, 0)
    regions = _outlines({name: np.isin(labels, templates.GROUPS[name]) for name in COLOURS if name in templates.GROUPS})
    expected = _outlines(
        {"skull": template(templates.intracranial(), 0), "white": template(templates.tissues()[1], 1) > 127}
    )
    thumbnail = Image.alpha_composite(scan.convert("RGBA"), tissues.convert("RGBA")).convert("RGB").reduce(2)
    return Pictures(
        tissues=_picture(scan, tissues),
        regions=_picture(_grey(close_up(segmentation.corrected, 1), normalised.white), regions),
        warp=_picture(_grey(warped(normalised.image, 1), WHITE), expected),
        thumbnail=_encode(thumbnail, "JPEG"),
    )


def _slicer(views: Sequence[View], to_voxels: np.ndarray) -> Callable[[np.ndarray, int], np.ndarray]:
    """A function that cuts these views, side by side, from a volume, with an order of interpolation."""
    points = np.concatenate([view.points() for view in views], axis=2)
    voxels = np.tensordot(to_voxels[:3, :3], points, axes=1) + to_voxels[:3, 3, None, None]
    return lambda volume, order: ndimage.map_coordinates(volume, voxels, order=order)


def _grey(intensities: np.ndarray, white: float) -> Image.Image:
    return Image.fromarray(np.nan_to_num(intensities * (255 / _BRIGHTEST / white)).clip(0, 255).astype(np.uint8))


def _outlines(masks: Mapping[str, np.ndarray]) -> Image.Image:
    numbers = np.zeros(next(iter(masks.values())).shape, np.uint8)
    for number, mask in enumerate(masks.values(), 1):
        numbers[mask & ~ndimage.binary_erosion(mask, border_value=1)] = number
    image = Image.fromarray(numbers)
    image.putpalette(bytes(4) + b"".join(bytes.fromhex(f"{COLOURS[name][1:]}ff") for name in masks), "RGBA")
    return image


def _picture(scan: Image.Image, outlines: Image.Image) -> Picture:
    return Picture(_encode(scan, "JPEG"), _encode(outlines, "PNG"))


def _encode(image: Image.Image, kind: str) -> bytes:
    image.save(buffer := io.BytesIO(), kind, quality=88)
    return buffer.getvalue()
