"""Deforming the template into one head: its own shape, its atrophy, and how it lies in the scanner.

The ventricles swell and the hippocampi shrink along flows. Each flow is the gradient of a solution of Poisson's
equation, so tissue gains or loses volume only where the equation has a source or a sink. Following a smooth flow cannot
fold the head.
"""

from __future__ import annotations

from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from forecog.imaging import templates
from forecog.jit import kernel

CSF_INTENSITY, GM_INTENSITY = 72, 171
NODE_MM = 2
NODES = tuple((size + 1) // NODE_MM for size in templates.SHAPE)
THIRD_VENTRICLE = [region.label for region in templates.REGIONS if region.name == "third ventricle"]
# On the coarser grid part of each source lies outside its thin structure. These make up for the loss.
VENTRICLE_GAIN, HIPPOCAMPUS_GAIN = 1.18, 1.5

_building = Lock()

Point = tuple[float, float, float]

BUMPS_A_SIDE = 6
SHAPE_MM = 3.0
# The template is larger than most heads. This brings its cavity to about 1,535 ml.
AVERAGE_SCALE = 0.927
GREATEST_ROTATION = np.radians(6)
GREATEST_SHIFT_MM = 3.0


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
    # Both of these fade from 1 to 0, so that the flows stay smooth.
    clear_of_skull = (2 * ndimage.gaussian_filter(inside, 2.5) - 1.1).clip(0) / 0.9
    near_hippocampus = (60 * ndimage.gaussian_filter(hippocampus, 3) - 0.1).clip(0, 1)

    swelling = ventricle - 0.7 * horn + 0.5 * third
    white_matter = _on_nodes(templates.tissues()[1]) * (1 - near_hippocampus)
    ventricle_flow = _flow(source=swelling, sink=white_matter, reach=clear_of_skull)

    medial_temporal = near_hippocampus * (4 * clear_of_skull).clip(max=1)
    hippocampus_flow = _flow(source=hippocampus, sink=horn, reach=medial_temporal)

    moved_by_flows = ndimage.maximum_filter(ventricle + hippocampus + third > 0.1, 3)
    return Anatomy(
        maps=_maps(ventricles, spared=moved_by_flows),
        near_brain=ndimage.maximum_filter(inside > 0, 3),
        ventricle_flow=VENTRICLE_GAIN * ventricle_flow,
        hippocampus_flow=-HIPPOCAMPUS_GAIN * hippocampus_flow,
    )


def _maps(ventricles: np.ndarray, spared: np.ndarray) -> TemplateMaps:
    t1, (gm, wm, csf) = templates.t1().copy(), templates.tissues().copy()
    # The template is an average, grey where a ventricle is thin. Swelling would turn that into a mass of grey matter.
    t1[ventricles], gm[ventricles], wm[ventricles], csf[ventricles] = CSF_INTENSITY, 0, 0, 255
    thinning = np.minimum(gm, 3 * csf.clip(max=85))
    node_of_voxel = np.ix_(*(np.arange(size) // NODE_MM for size in templates.SHAPE))
    thinning[spared[node_of_voxel]] = 0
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
    """A flow whose divergence is `source`, drained by `sink`, and faded out by `reach`.

    It is the gradient of the potential that solves ``laplacian(potential) = source - c sink``, where ``c`` makes the
    right side sum to zero. In the Fourier domain the Laplacian is ``-|k|^2``, and the gradient is ``i k``.
    """
    divergence = source - sink * (source.sum() / sink.sum())

    shape = [fft.next_fast_len(size, real=True) for size in NODES]
    frequencies = np.ix_(fft.fftfreq(shape[0]), fft.fftfreq(shape[1]), fft.rfftfreq(shape[2]))
    x, y, z = (2 * np.pi * frequency.astype(np.float32) for frequency in frequencies)
    laplacian = -(x**2 + y**2 + z**2)
    laplacian[0, 0, 0] = np.inf

    potential = fft.rfftn(divergence, shape) / laplacian
    slopes = [fft.irfftn(1j * wavenumber * potential, shape) for wavenumber in (x, y, z)]
    return np.stack([slope[: NODES[0], : NODES[1], : NODES[2]] * reach for slope in slopes])


@kernel(fastmath=True)
def trace_back(points: np.ndarray, flow: np.ndarray, time: float, steps: int) -> None:
    """Move each row of `points` to where it was before `flow` had run for `time`, by the midpoint method."""
    step = -time / steps
    for point in points:
        x, y, z = float(point[0]), float(point[1]), float(point[2])
        for _ in range(steps):
            u, v, w = _vector_at(flow, x, y, z)
            if u == 0 and v == 0 and w == 0:
                break
            u, v, w = _vector_at(flow, x + step / 2 * u, y + step / 2 * v, z + step / 2 * w)
            x, y, z = x + step * u, y + step * v, z + step * w
        point[0], point[1], point[2] = x, y, z


@kernel(fastmath=True)
def render(
    maps: tuple[np.ndarray, ...],
    origins: np.ndarray,
    near_brain: np.ndarray,
    to_nodes: np.ndarray,
    offsets: np.ndarray,
    atrophy: float,
    darkening: float,
    image: np.ndarray,
    tissues: np.ndarray,
    regions: np.ndarray,
    tissue_voxels: np.ndarray,
    region_voxels: np.ndarray,
) -> None:
    """Fill `image`, `tissues` and `regions`, and add up the voxels of each tissue and region, fractions included.

    `to_nodes` takes a voxel to the grid of `origins`, which holds the template voxel that each node came from. Around
    the brain a voxel is the mean over `offsets` from its centre, which gives true partial volumes.
    """
    t1, thinning, gm, wm, csf, labels = maps
    share = 1 / len(offsets)
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            for k in range(image.shape[2]):
                x = to_nodes[0, 0] * i + to_nodes[0, 1] * j + to_nodes[0, 2] * k + to_nodes[0, 3]
                y = to_nodes[1, 0] * i + to_nodes[1, 1] * j + to_nodes[1, 2] * k + to_nodes[1, 3]
                z = to_nodes[2, 0] * i + to_nodes[2, 1] * j + to_nodes[2, 2] * k + to_nodes[2, 3]
                a, b, c = _vector_at(origins, x, y, z)
                if not near_brain[_nearest(near_brain.shape, a / 2, b / 2, c / 2)]:
                    image[i, j, k] = _value_at(t1, a, b, c)
                    continue
                regions[i, j, k] = labels[_nearest(t1.shape, a, b, c)]
                brightness = grey = white = fluid = 0.0
                for n in range(len(offsets)):
                    a, b, c = _vector_at(origins, x + offsets[n, 0], y + offsets[n, 1], z + offsets[n, 2])
                    voxel = _nearest(t1.shape, a, b, c)
                    lost = atrophy * thinning[voxel]
                    brightness += _value_at(t1, a, b, c) - darkening * lost
                    grey += gm[voxel] - lost
                    white += wm[voxel]
                    fluid += csf[voxel] + lost
                    region_voxels[labels[voxel]] += share
                image[i, j, k] = share * brightness
                tissue_voxels[0] += share * grey / 255
                tissue_voxels[1] += share * white / 255
                tissue_voxels[2] += share * fluid / 255
                if share * (grey + white + fluid) > 127:
                    tissues[i, j, k] = 1 if grey >= max(white, fluid) else 2 if white >= fluid else 3


@kernel(fastmath=True)
def _split(position: float, size: int) -> tuple[np.uint64, np.uint64, float]:
    """The indices on either side of a position, kept within the array, and how far it lies from the first."""
    position = min(max(position, 0.0), size - 1.0001)
    below = int(position)
    return np.uint64(below), np.uint64(below + 1), position - below


@kernel(fastmath=True)
def _nearest(shape: tuple[int, ...], x: float, y: float, z: float) -> tuple[np.uint64, np.uint64, np.uint64]:
    return _split(x + 0.5, shape[0])[0], _split(y + 0.5, shape[1])[0], _split(z + 0.5, shape[2])[0]


@kernel(fastmath=True, forceinline=True)
def _value_at(volume: np.ndarray, x: float, y: float, z: float) -> float:
    """Trilinear interpolation."""
    i, i1, p = _split(x, volume.shape[0])
    j, j1, q = _split(y, volume.shape[1])
    k, k1, r = _split(z, volume.shape[2])
    near = (1 - q) * ((1 - r) * volume[i, j, k] + r * volume[i, j, k1])
    near += q * ((1 - r) * volume[i, j1, k] + r * volume[i, j1, k1])
    far = (1 - q) * ((1 - r) * volume[i1, j, k] + r * volume[i1, j, k1])
    far += q * ((1 - r) * volume[i1, j1, k] + r * volume[i1, j1, k1])
    return (1 - p) * near + p * far


@kernel(fastmath=True, forceinline=True)
def _vector_at(field: np.ndarray, x: float, y: float, z: float) -> Point:
    return _value_at(field[0], x, y, z), _value_at(field[1], x, y, z), _value_at(field[2], x, y, z)


def smooth_field(shape: tuple[int, ...], rng: np.random.Generator, *, bumps: int) -> np.ndarray:
    """Gaussian bumps of random height on a lattice, within -1 to 1. The same draws give the same field on any grid."""
    field = rng.uniform(-1, 1, (bumps,) * 3).astype(np.float32)
    for size in shape:
        distance = np.linspace(0, bumps - 1, size) - np.arange(bumps)[:, None]
        weights = np.exp(-2 * distance**2)
        field = np.tensordot(field, (weights / weights.sum(axis=0)).astype(np.float32), axes=(0, 0))
    return field


def draw_origins(ventricle_scale: float, hippocampus_scale: float, rng: np.random.Generator) -> np.ndarray:
    """For each of `NODES` in the deformed head, the template voxel that it came from, with the axis first."""
    template = anatomy()
    origins = np.indices(NODES, dtype=np.float32)
    for axis in origins:
        axis += SHAPE_MM / NODE_MM * smooth_field(NODES, rng, bumps=BUMPS_A_SIDE)
    points = origins.reshape(3, -1).T
    trace_back(points, template.ventricle_flow, ventricle_scale - 1.0, 5)
    trace_back(points, template.hippocampus_flow, -np.log(hippocampus_scale), 4)
    return origins * NODE_MM


def draw_placement(head_size: float, voxel_mm: float, rng: np.random.Generator) -> tuple[tuple[int, ...], np.ndarray]:
    """The shape of a scan that holds the head, and the 3 x 4 matrix from its voxels to `NODES`."""
    proportions = rng.uniform(-0.04, 0.04, 3)
    scales = AVERAGE_SCALE * head_size ** (1 / 3) * np.exp(proportions - proportions.mean())
    shape = np.ceil(np.array(templates.SHAPE) * scales / voxel_mm).astype(int)

    rotation = _rotation(rng.uniform(-GREATEST_ROTATION, GREATEST_ROTATION, 3))
    linear = rotation * voxel_mm / scales[:, None] / NODE_MM

    shift_mm = rng.uniform(-GREATEST_SHIFT_MM, GREATEST_SHIFT_MM, 3)
    centre = (np.array(NODES) - 1) / 2 + shift_mm / NODE_MM
    translation = centre - linear @ (shape - 1) / 2
    return tuple(shape), np.column_stack([linear, translation])


def _rotation(angles: np.ndarray) -> np.ndarray:
    """A turn by small `angles` about the three axes, by Cayley's formula."""
    skew = np.cross(np.eye(3), angles / 2)
    return np.linalg.solve(np.eye(3) - skew, np.eye(3) + skew)
