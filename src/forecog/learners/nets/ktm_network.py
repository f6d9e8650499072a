"""KTMnet's layers and loss (Tabarestani et al. 2022, Figure 3)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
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
from forecog.learners.nets.tensorisation import SIDE, convolution_shapes, convolve, feature_count

Body = Literal["tensorised", "gaussian", "dense", "direct"]
Activation = Literal["relu", "linear"]
KernelSize = Annotated[int, Field(ge=1, le=SIDE)]

CENTRES = SIDE * SIDE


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
