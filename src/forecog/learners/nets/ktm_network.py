"""KTMnet's layers and loss (Tabarestani et al. 2022, Figure 3)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from forecog.learners.nets.layers import (
    Shapes,
    Width,
    dropout,
    glorot,
    log_softmax,
    masked_mean,
    matmul,
    namespace,
    relu,
)
from forecog.learners.nets.problem import Tensor, Tensors

SIDE = 10
DILATIONS = (1, 2)
_TRANSPOSED_SIZE = 3
_TRANSPOSED_FILTERS = 10
_PADDING = max(DILATIONS) * (_TRANSPOSED_SIZE // 2)

Body = Literal["tensorised", "gaussian", "dense", "direct"]
Activation = Literal["relu", "linear"]
KernelSize = Annotated[int, Field(ge=1, le=SIDE)]

CENTRES = SIDE * SIDE


def convolution_shapes(kernel_size: int, filters: int) -> Shapes:
    shapes: dict[str, tuple[int, ...]] = {}
    for dilation in DILATIONS:
        shapes[f"spread.{dilation}.kernel"] = (_TRANSPOSED_SIZE, _TRANSPOSED_SIZE, 1, _TRANSPOSED_FILTERS)
        shapes[f"spread.{dilation}.bias"] = (_TRANSPOSED_FILTERS,)
    channels = len(DILATIONS) * _TRANSPOSED_FILTERS
    return shapes | {"features.kernel": (kernel_size, kernel_size, channels, filters), "features.bias": (filters,)}


def feature_count(kernel_size: int, filters: int) -> int:
    return (SIDE - kernel_size + 1) ** 2 * filters


def convolve(weights: Tensors, maps: Tensor) -> Tensor:
    """KTMnet's layers L5 to L8, from people by 100 to people by (row, column, filter), before the activation.

    The two transposed convolutions and the convolution after them are linear, and the last is unpadded. So together
    they are exactly one convolution of the zero-padded 10x10 map, with a wider kernel and a uniform bias. That is
    applied as a single matrix product, a row of the output at a time, which is far faster than XLA's convolutions on a
    CPU.
    """
    xp = namespace(maps)
    kernel, bias = _composed(weights)
    size = len(weights["features.kernel"])
    side, window = SIDE - size + 1, len(kernel)
    banded = xp.einsum("xob,abf->axof", _band(side, window), kernel).reshape(window * SIDE, -1)
    padded = xp.pad(maps, ((0, 0), (_PADDING * SIDE, _PADDING * SIDE)))
    strips = xp.stack([padded[:, row * SIDE : (row + window) * SIDE] for row in range(side)], axis=1)
    # A column of ones carries the bias, which saves a pass over the output in each direction.
    strips = xp.pad(strips.reshape(-1, window * SIDE), ((0, 0), (0, 1)), constant_values=1)
    return matmul(strips, xp.concat([banded, xp.tile(bias, (1, side))])).reshape(-1, side**2 * len(bias))


def _composed(weights: Tensors) -> tuple[Tensor, Tensor]:
    """The single convolution's kernel, as rows by columns by filters, and its bias."""
    last = weights["features.kernel"]
    xp, size, filters = namespace(last), len(last), last.shape[-1]
    window = size + 2 * _PADDING
    spread = xp.stack([weights[f"spread.{dilation}.kernel"].reshape(-1, _TRANSPOSED_FILTERS) for dilation in DILATIONS])
    placed = xp.einsum("dkwj,dkc->wjdc", _placement(size), spread).reshape(window**2, -1)
    spread_bias = xp.concat([weights[f"spread.{dilation}.bias"] for dilation in DILATIONS])
    composed = xp.concat([placed, xp.tile(spread_bias, (1, size**2))]) @ last.reshape(-1, filters)
    return composed[:-1].reshape(window, window, filters), composed[-1] + weights["features.bias"]


@cache
def _placement(size: int) -> np.ndarray:
    """Ones at (dilation, transposed tap, composed tap, last tap) where the first and last taps add up to the third."""
    dilation, tap, composed, last = np.ix_(DILATIONS, range(_TRANSPOSED_SIZE), range(size + 2 * _PADDING), range(size))
    along = (composed - _PADDING == last - dilation * (tap - _TRANSPOSED_SIZE // 2)).astype(np.float32)
    both_ways = np.einsum("dkwj,dlxi->dklwxji", along, along)
    return both_ways.reshape(len(DILATIONS), _TRANSPOSED_SIZE**2, -1, size**2)


@cache
def _band(side: int, window: int) -> np.ndarray:
    """Ones at (input column, output column, tap) where that tap reads that input for that output."""
    column, output, tap = np.ix_(range(SIDE), range(side), range(window))
    return (column == output + tap - _PADDING).astype(np.float32)


@dataclass(frozen=True)
class KtmNetwork:
    """The network's structure. Calling it gives the loss."""

    scores: int
    """How many score outputs there are: one for each horizon, or none."""
    classes: int
    body: Body = "tensorised"
    filters: Width = 64
    kernel_size: KernelSize = 3
    activation: Activation = "relu"

    def shapes(self, columns: int) -> Shapes:
        shapes = {**_fusion_shapes(columns)}
        features = columns if self.body == "direct" else CENTRES
        if self.body == "dense":
            shapes |= {"dense.kernel": (columns, CENTRES), "dense.bias": (CENTRES,)}
        elif self.body != "direct":
            shapes["centres"] = (columns, CENTRES)
        if self.body == "tensorised":
            shapes |= convolution_shapes(self.kernel_size, self.filters)
            features = feature_count(self.kernel_size, self.filters)
        outputs = self.scores + self.classes
        return shapes | {"heads.kernel": (features, outputs), "heads.bias": (outputs,)}

    def forward(
        self, weights: Tensors, inputs: Tensor, gamma: Tensor, rate: Tensor = 0.0, key: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        """Each person's scores, counted from the lowest possible, and the log-probability of each class."""
        x = fuse(weights, inputs)
        if self.body == "dense":
            x = relu(dense(weights, "dense", x))
        elif self.body != "direct":
            x = namespace(x).exp(-gamma * squared_distances(x, weights["centres"]))
        if self.body == "tensorised":
            x = convolve(weights, x)
            x = dropout(relu(x) if self.activation == "relu" else x, rate, key)
        outputs = dense(weights, "heads", x)
        logits = outputs[:, self.scores :]
        return relu(outputs[:, : self.scores]), log_softmax(logits) if self.classes else logits

    def __call__(self, weights: Tensors, batch: Tensors, constants: Tensors, key: Tensor | None) -> Tensor:
        scores, log_chances = self.forward(weights, batch["inputs"], constants["gamma"], constants["dropout"], key)
        squared_error = masked_mean((scores - batch["scores"]) ** 2, batch["measured"])
        cross_entropy = masked_mean(-(log_chances * batch["classes"]).sum(axis=1), batch["classes"].sum(axis=1))
        loss = constants["alpha"] * squared_error + constants["beta"] * cross_entropy
        if key is None:
            return loss
        loss += constants["l1"] * _l1(weights["heads.kernel"])
        return loss + constants["centre_l1"] * _l1(weights["centres"]) if "centres" in weights else loss


def dense(weights: Tensors, name: str, x: Tensor) -> Tensor:
    return matmul(x, weights[f"{name}.kernel"]) + weights[f"{name}.bias"]


def fuse(weights: Tensors, inputs: Tensor) -> Tensor:
    """Layers L1 to L3. Every modality's two layers are blocks of the same two matrices."""
    return dense(weights, "narrow", dense(weights, "widen", inputs))


def squared_distances(points: Tensor, centres: Tensor) -> Tensor:
    return (points**2).sum(axis=1, keepdims=True) - 2 * matmul(points, centres) + (centres**2).sum(axis=0)


def initial_gamma(weights: Tensors, inputs: np.ndarray) -> float:
    """1 / (2 m^2), where m is the mean distance from a person's fused inputs to a centre. Zero if there are none."""
    if "centres" not in weights:
        return 0.0
    distances = np.sqrt(np.maximum(squared_distances(fuse(weights, inputs), weights["centres"]), 0))
    return float(0.5 / distances.mean() ** 2)


def fusion_masks(widths: Sequence[int]) -> dict[str, np.ndarray]:
    """Which of the fusion weights exist, for modalities of these many columns side by side."""
    modality = np.repeat(np.arange(len(widths)), widths)
    own = modality[:, None] == np.repeat(modality, 2)
    return {"widen.kernel": own, "widen.bias": own.any(0), "narrow.kernel": own.T, "narrow.bias": own.any(1)}


def initial_weights(network: KtmNetwork, widths: Sequence[int], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Glorot uniform, with each modality's layers drawn for their own size.

    The centres are drawn about as widely as fused z-scores lie. They are never copied from anyone's row.
    """
    weights = glorot(network.shapes(sum(widths)), rng)
    blocks = [glorot(_fusion_shapes(width), rng) for width in widths]
    for name, mask in fusion_masks(widths).items():
        weights[name] = np.zeros_like(weights[name])
        weights[name][mask] = np.concatenate([block[name].ravel() for block in blocks])
    if "centres" in weights:
        weights["centres"] = rng.standard_normal(weights["centres"].shape, dtype=np.float32)
    return weights


def _fusion_shapes(n: int) -> Shapes:
    return {"widen.kernel": (n, 2 * n), "widen.bias": (2 * n,), "narrow.kernel": (2 * n, n), "narrow.bias": (n,)}


def _l1(weights: Tensor) -> Tensor:
    # JAX gives abs() a slope of one at zero, which would move the zeros that pad the weights.
    return (namespace(weights).sign(weights) * weights).sum()
