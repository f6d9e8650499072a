"""KTMnet's convolutions (layers L5 to L8), composed into one.

The two transposed convolutions and the convolution after them are linear, and the last is unpadded, so together they
are exactly one convolution of the zero-padded 10x10 map, with a wider kernel and a uniform bias. That is applied as
a single matrix product, a row of the output at a time, which is far faster than XLA's convolutions on a CPU.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from forecog.learners.nets.layers import Shapes, matmul, namespace
from forecog.learners.nets.problem import Tensor, Tensors

SIDE = 10
DILATIONS = (1, 2)
_SPREAD_SIZE = 3
_SPREAD_FILTERS = 10
_REACH = max(DILATIONS) * (_SPREAD_SIZE // 2)


def convolution_shapes(kernel_size: int, filters: int) -> Shapes:
    shapes: dict[str, tuple[int, ...]] = {}
    for dilation in DILATIONS:
        shapes[f"spread.{dilation}.kernel"] = (_SPREAD_SIZE, _SPREAD_SIZE, 1, _SPREAD_FILTERS)
        shapes[f"spread.{dilation}.bias"] = (_SPREAD_FILTERS,)
    channels = len(DILATIONS) * _SPREAD_FILTERS
    return shapes | {"features.kernel": (kernel_size, kernel_size, channels, filters), "features.bias": (filters,)}


def feature_count(kernel_size: int, filters: int) -> int:
    return (SIDE - kernel_size + 1) ** 2 * filters


def convolve(weights: Tensors, maps: Tensor) -> Tensor:
    """From people by 100 to people by (row, column, filter), before the activation."""
    xp = namespace(maps)
    kernel, bias = _composed(weights)
    size = len(weights["features.kernel"])
    side, window = SIDE - size + 1, len(kernel)
    banded = xp.einsum("xob,abf->axof", _band(side, window), kernel).reshape(window * SIDE, -1)
    padded = xp.pad(maps, ((0, 0), (_REACH * SIDE, _REACH * SIDE)))
    strips = xp.stack([padded[:, row * SIDE : (row + window) * SIDE] for row in range(side)], axis=1)
    # A column of ones carries the bias, which saves a pass over the output in each direction.
    strips = xp.pad(strips.reshape(-1, window * SIDE), ((0, 0), (0, 1)), constant_values=1)
    return matmul(strips, xp.concat([banded, xp.tile(bias, (1, side))])).reshape(-1, side**2 * len(bias))


def _composed(weights: Tensors) -> tuple[Tensor, Tensor]:
    """The single convolution's kernel, as rows by columns by filters, and its bias."""
    last = weights["features.kernel"]
    xp, size, filters = namespace(last), len(last), last.shape[-1]
    window = size + 2 * _REACH
    spread = xp.stack([weights[f"spread.{dilation}.kernel"].reshape(-1, _SPREAD_FILTERS) for dilation in DILATIONS])
    placed = xp.einsum("dkwj,dkc->wjdc", _placement(size), spread).reshape(window**2, -1)
    spread_bias = xp.concat([weights[f"spread.{dilation}.bias"] for dilation in DILATIONS])
    composed = xp.concat([placed, xp.tile(spread_bias, (1, size**2))]) @ last.reshape(-1, filters)
    return composed[:-1].reshape(window, window, filters), composed[-1] + weights["features.bias"]


@cache
def _placement(size: int) -> np.ndarray:
    """Ones at (dilation, transposed tap, composed tap, last tap) where the first and last taps add up to the third."""
    dilation, tap, composed, last = np.ix_(DILATIONS, range(_SPREAD_SIZE), range(size + 2 * _REACH), range(size))
    along = (composed - _REACH == last - dilation * (tap - _SPREAD_SIZE // 2)).astype(np.float32)
    both_ways = np.einsum("dkwj,dlxi->dklwxji", along, along)
    return both_ways.reshape(len(DILATIONS), _SPREAD_SIZE**2, -1, size**2)


@cache
def _band(side: int, window: int) -> np.ndarray:
    """Ones at (input column, output column, tap) where that tap reads that input for that output."""
    column, output, tap = np.ix_(range(SIDE), range(side), range(window))
    return (column == output + tap - _REACH).astype(np.float32)
