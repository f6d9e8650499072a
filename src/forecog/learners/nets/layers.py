"""Pieces that every network uses, written once for NumPy and JAX arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping
from types import ModuleType
from typing import Annotated

import numpy as np
from pydantic import Field

from forecog.learners.nets.problem import Tensor

Shapes = Mapping[str, tuple[int, ...]]
Width = Annotated[int, Field(ge=1, le=1024)]

_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772


def namespace(array: Tensor) -> ModuleType:
    """`numpy` or `jax.numpy`, whichever `array` belongs to."""
    return array.__array_namespace__()


def glorot(shapes: Shapes, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Glorot uniform kernels, whose last two axes are inputs and outputs, and zeros for arrays of one axis."""

    def draw(shape: tuple[int, ...]) -> np.ndarray:
        if len(shape) == 1:
            return np.zeros(shape)
        limit = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
        return rng.uniform(-limit, limit, shape)

    return {name: draw(shape).astype(np.float32) for name, shape in shapes.items()}


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` for two matrices. Use it wherever one of their axes runs over people."""
    if namespace(left) is np:
        return left @ right
    from forecog.learners.nets.products import reproducible_matmul

    return reproducible_matmul(left, right)


def relu(x: Tensor) -> Tensor:
    return namespace(x).where(x > 0, x, 0)


def selu(x: Tensor) -> Tensor:
    xp = namespace(x)
    return _SELU_SCALE * xp.where(x > 0, x, _SELU_ALPHA * xp.expm1(xp.where(x > 0, 0, x)))


def sigmoid(x: Tensor) -> Tensor:
    return 0.5 + 0.5 * namespace(x).tanh(0.5 * x)


def less_maximum(x: Tensor, axis: int) -> Tensor:
    """`x` less its maximum along `axis`, so that its exponential cannot overflow.

    The maximum is rounded up to a whole number, which gives the shift no gradient to compute.
    """
    return x - namespace(x).ceil(x.max(axis=axis, keepdims=True))


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    powers = namespace(x).exp(less_maximum(x, axis))
    return powers * (1 / powers.sum(axis=axis, keepdims=True))


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    xp, shifted = namespace(x), less_maximum(x, axis)
    return shifted - xp.log(xp.exp(shifted).sum(axis=axis, keepdims=True))


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of `values` where `mask` is one, or zero if it is nowhere."""
    return (values * mask).sum() / namespace(values).maximum(mask.sum(), 1)


def random_bits(key: Tensor, counter: Tensor | int) -> Tensor:
    """32 random bits for each counter, which also serve as a further key.

    MurmurHash3's finaliser on a Weyl sequence. It fuses into the loop that uses it, where JAX's own generator would
    take a quarter of KTMnet's time, and it draws the same bits on every device and for every amount of padding.
    """
    xp = namespace(key)
    bits = key + (xp.asarray(counter, dtype=xp.uint32) + np.uint32(1)) * np.uint32(0x9E3779B9)
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def dropout(x: Tensor, rate: Tensor, key: Tensor | None, stream: int = 0, *, people_axis: int = 0) -> Tensor:
    """Inverted dropout on a matrix, or nothing without a key. Layers that share a key each take their own `stream`."""
    if key is None:
        return x
    xp = namespace(x)
    index = xp.indices(x.shape, dtype=xp.uint32, sparse=True)
    counter = index[people_axis] * x.shape[1 - people_axis] + index[1 - people_axis]
    kept = random_bits(random_bits(key, stream), counter) >= xp.asarray(rate * 2.0**32).astype(xp.uint32)
    return xp.where(kept, x * (1 / (1 - rate)), 0)
