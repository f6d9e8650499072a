"""The template prepared for deforming, and the flows along which its ventricles swell and hippocampi shrink.

Each flow is the gradient of a solution of Poisson's equation, so tissue gains or loses volume only where the
equation has a source or a sink. Following a smooth flow cannot fold the head.
"""

from __future__ import annotations

from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from forecog.imaging import templates

CSF_INTENSITY, GM_INTENSITY = 72, 171
NODE_MM = 2
NODES = tuple((size + 1) // NODE_MM for size in templates.SHAPE)
THIRD_VENTRICLE = [region.label for region in templates.REGIONS if region.name == "third ventricle"]
# On the coarser grid part of each source lies outside its thin structure. These make up for the loss.
VENTRICLE_GAIN, HIPPOCAMPUS_GAIN = 1.18, 1.5

_building = Lock()


class TemplateMaps(NamedTuple):
    """On the template's grid, as uint8. In the tissue maps 255 is a whole voxel."""

    t1: np.ndarray
    thinning: np.ndarray
    """The grey matter at the cortex's surface that gives way to CSF at full atrophy."""
    gm: np.ndarray
    wm: np.ndarray
    csf: np.ndarray
    regions: np.ndarray


class Anatomy(NamedTuple):
    """Flows are on `NODES`, in nodes a unit of time, with the three directions first. The skull stays still."""

    maps: TemplateMaps
    near_brain: np.ndarray
    ventricle_flow: np.ndarray
    """Adds the lateral ventricles' own volume in each unit of time, at the expense of the brain around them."""
    hippocampus_flow: np.ndarray
    """Divides the hippocampi's volume by e in each unit of time. The temporal horns take the space."""


def anatomy() -> Anatomy:
    """Built once a process, however many threads ask."""
    with _building:
        return _build()


@cache
def _build() -> Anatomy:
    ventricles, horns, hippocampi = (
        _mask(templates.GROUPS[name]) for name in ("ventricles", "inferior_horn", "hippocampus")
    )
    ventricle, horn, hippocampus, third = map(_on_nodes, (ventricles, horns, hippocampi, _mask(THIRD_VENTRICLE)))
    inside = _on_nodes(templates.intracranial())
    clear_of_skull = (2 * ndimage.gaussian_filter(inside, 2.5) - 1.1).clip(0) / 0.9
    near_hippocampus = (60 * ndimage.gaussian_filter(hippocampus, 3) - 0.1).clip(0, 1)
    white = _on_nodes(templates.tissues()[1]) * (1 - near_hippocampus)
    return Anatomy(
        _maps(ventricles, spared=ndimage.maximum_filter(ventricle + hippocampus + third > 0.1, 3)),
        ndimage.maximum_filter(inside > 0, 3),
        VENTRICLE_GAIN * _flow(ventricle - 0.7 * horn + 0.5 * third, white, clear_of_skull),
        -HIPPOCAMPUS_GAIN * _flow(hippocampus, horn, near_hippocampus * (4 * clear_of_skull).clip(max=1)),
    )


def _maps(ventricles: np.ndarray, spared: np.ndarray) -> TemplateMaps:
    t1, (gm, wm, csf) = templates.t1().copy(), templates.tissues().copy()
    # The template is an average, grey where a ventricle is thin. Swelling would turn that into a mass of grey matter.
    t1[ventricles], gm[ventricles], wm[ventricles], csf[ventricles] = CSF_INTENSITY, 0, 0, 255
    thinning = np.minimum(gm, 3 * csf.clip(max=85))
    thinning[spared[np.ix_(*(np.arange(size) // NODE_MM for size in templates.SHAPE))]] = 0
    return TemplateMaps(t1, thinning, gm, wm, csf, templates.cerebra().copy())


def _mask(labels: tuple[int, ...] | list[int]) -> np.ndarray:
    return np.isin(np.arange(256), labels)[templates.cerebra()]


def _on_nodes(volume: np.ndarray) -> np.ndarray:
    """Every second voxel, after smoothing by 1-2-1 along each axis."""
    for _ in range(3):
        coarse = 0.5 * volume[::2].astype(np.float32)
        between = 0.25 * volume[1::2].astype(np.float32)
        coarse[1:] += between
        coarse[:-1] += between
        volume = np.moveaxis(coarse, 0, -1)
    return np.ascontiguousarray(volume)


def _flow(source: np.ndarray, sink: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """A flow whose divergence is `source`, drained by `sink`, and faded out by `reach`."""
    shape = [fft.next_fast_len(size, real=True) for size in NODES]
    frequencies = np.ix_(fft.fftfreq(shape[0]), fft.fftfreq(shape[1]), fft.rfftfreq(shape[2]))
    x, y, z = (2 * np.pi * frequency.astype(np.float32) for frequency in frequencies)
    laplacian = -(x**2 + y**2 + z**2)
    laplacian[0, 0, 0] = np.inf
    spectrum = fft.rfftn(source - sink * (source.sum() / sink.sum()), shape) / laplacian
    slopes = [fft.irfftn(1j * wavenumber * spectrum, shape) for wavenumber in (x, y, z)]
    return np.stack([slope[: NODES[0], : NODES[1], : NODES[2]] * reach for slope in slopes])
