"""One head's departure from the template: its own shape, its atrophy, and how it lies in the scanner."""

from __future__ import annotations

import numpy as np

from forecog.imaging import templates
from forecog.imaging.simulation.anatomy import NODE_MM, NODES, anatomy
from forecog.imaging.simulation.kernels import trace_back

BUMPS_A_SIDE = 6
SHAPE_MM = 3.0
# The template is larger than most heads. This brings its cavity to about 1,535 ml.
AVERAGE_SCALE = 0.927
GREATEST_ROTATION = np.radians(6)
GREATEST_SHIFT_MM = 3.0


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
    linear = _rotation(rng.uniform(-GREATEST_ROTATION, GREATEST_ROTATION, 3)) * voxel_mm / scales[:, None] / NODE_MM
    centre = (np.array(NODES) - 1) / 2 + rng.uniform(-GREATEST_SHIFT_MM, GREATEST_SHIFT_MM, 3) / NODE_MM
    return tuple(shape), np.column_stack([linear, centre - linear @ (shape - 1) / 2])


def _rotation(angles: np.ndarray) -> np.ndarray:
    """A turn by small `angles` about the three axes, by Cayley's formula."""
    skew = np.cross(np.eye(3), angles / 2)
    return np.linalg.solve(np.eye(3) - skew, np.eye(3) + skew)
