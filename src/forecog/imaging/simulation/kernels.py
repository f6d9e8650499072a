"""The loops over voxels: following a flow, and looking at the template through a deformation."""

from __future__ import annotations

import numpy as np

from forecog.jit import kernel

Point = tuple[float, float, float]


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
