"""SPAN-AED's layers and loss (Ho, Jeong and Kim 2023, Eq. 1-7).

Inside the network a person is a column, so that sums over a few units run along many people at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from forecog.learners.nets.layers import (
    Shapes,
    Width,
    dropout,
    less_maximum,
    masked_mean,
    matmul,
    namespace,
    relu,
    selu,
    sigmoid,
    softmax,
)
from forecog.learners.nets.problem import Tensor, Tensors

Branch = Literal["clinical", "imaging"]
Encoder = Literal["span", "residual-attention", "mlp"]
Fusion = Literal["aed", "concat"]
Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=8)]
Degree = Annotated[int, Field(ge=1, le=8)]

_LATER_DROPOUT = 0.7
_PENALISED = ("gate.decay", "gate.kernel", "heads.kernel")

_TINY = 1e-30


@dataclass(frozen=True)
class SpanNetwork:
    """The network's structure. Calling it gives the loss."""

    branches: tuple[Branch, ...]
    encoder: Encoder = "span"
    fusion: Fusion = "aed"
    widths: Widths = (32, 22)
    degree: Degree = 3

    def shapes(self, columns: Mapping[Branch, int]) -> Shapes:
        shapes: dict[str, tuple[int, ...]] = {}
        for branch in self.branches:
            for block, (inputs, width) in enumerate(zip((columns[branch], *self.widths), self.widths, strict=False)):
                for name, size in ((f"{branch}.{block}.first", inputs), (f"{branch}.{block}.second", width)):
                    shapes |= {f"{name}.kernel": (size, width), f"{name}.bias": (width,)}
                    if self.encoder == "span":
                        shapes[f"{name}.polynomial"] = (self.degree, 1)
        width = self.widths[-1]
        if self.fusion == "concat":
            width *= len(self.branches)
        elif len(self.branches) == 2:
            shapes |= {"gate.decay": (width, width), "gate.kernel": (width, width), "gate.bias": (width,)}
        return shapes | {"heads.kernel": (width, 2), "heads.bias": (2,)}

    def forward(self, weights: Tensors, batch: Tensors, rate: Tensor = 0.0, key: Tensor = None) -> Tensor:
        """Two rows: each person's log-hazard, and their log-odds of late MCI (Eq. 4).

        `batch` holds each branch's inputs as people by columns, and `scanned`, which is zero for a person with no scan.
        """
        encoded = {branch: self._encode(weights, branch, batch[branch].T, rate, key) for branch in self.branches}
        return dense(weights, "heads", self._fuse(weights, encoded, batch["scanned"]))

    def __call__(self, weights: Tensors, batch: Tensors, constants: Tensors, key: Tensor | None) -> Tensor:
        log_hazard, log_odds = self.forward(weights, batch, constants["dropout"], key)
        loss = cox_loss(log_hazard, batch) + stage_loss(log_odds, batch)
        if key is None:
            return loss
        return loss + constants["l2"] * sum((weights[name] ** 2).sum() for name in _PENALISED if name in weights)

    def _encode(self, weights: Tensors, branch: Branch, z: Tensor, rate: Tensor, key: Tensor | None) -> Tensor:
        for block in range(len(self.widths)):
            z = BLOCKS[self.encoder].forward(weights, f"{branch}.{block}", z)
            stream = 2 * block + (branch == "imaging")
            z = dropout(z, rate * _LATER_DROPOUT if block else rate, key, stream, people_axis=1)
        return z

    def _fuse(self, weights: Tensors, encoded: Mapping[Branch, Tensor], scanned: Tensor) -> Tensor:
        if "imaging" not in encoded:
            return encoded["clinical"]
        if "clinical" not in encoded:
            return encoded["imaging"] * scanned
        clinical, imaging = encoded["clinical"], encoded["imaging"]
        if self.fusion == "concat":
            return namespace(clinical).concat([clinical, imaging * scanned])
        imaging_weight = scanned * (1 - decay_gate(weights, clinical))
        return clinical + imaging_weight * (imaging - clinical)


def dense(weights: Tensors, name: str, z: Tensor) -> Tensor:
    return matmul(weights[f"{name}.kernel"].T, z) + weights[f"{name}.bias"][:, None]


def polynomial_attention(weights: Tensors, name: str, z: Tensor) -> Tensor:
    """Eq. 1: x * softmax(c_1 x + c_2 x^2 + ...), where x is a dense layer's output and the softmax is over units.

    The polynomial's constant term is left out, because a softmax cancels it.
    """
    x, coefficients = dense(weights, name, z), weights[f"{name}.polynomial"]
    polynomial = 0.0
    for power in reversed(range(len(coefficients))):
        polynomial = (polynomial + coefficients[power]) * x
    return x * softmax(polynomial, axis=0)


def span_block(weights: Tensors, name: str, z: Tensor) -> Tensor:
    """Eq. 1-2: two layers of polynomial attention, and then a SELU."""
    return selu(polynomial_attention(weights, f"{name}.second", polynomial_attention(weights, f"{name}.first", z)))


def residual_attention_block(weights: Tensors, name: str, z: Tensor) -> Tensor:
    """The paper's first comparator: selu(x + x * softmax(dense(x))), where x = dense(z)."""
    x = dense(weights, f"{name}.first", z)
    return selu(x + x * softmax(dense(weights, f"{name}.second", x), axis=0))


def mlp_block(weights: Tensors, name: str, z: Tensor) -> Tensor:
    """The paper's second comparator: two dense layers, each with a SELU."""
    return selu(dense(weights, f"{name}.second", selu(dense(weights, f"{name}.first", z))))


class Block(NamedTuple):
    """One kind of encoder block, and what the initialisation needs to know of it."""

    forward: Callable[[Tensors, str, Tensor], Tensor]
    attention: tuple[str, ...] = ()
    """The endings of the names of the weights that serve only to steer a softmax."""
    shrinks: bool = False
    """Whether the signal passes through each softmax, with no path around it."""


BLOCKS = {
    "span": Block(span_block, ("polynomial",), shrinks=True),
    "residual-attention": Block(residual_attention_block, ("second.kernel", "second.bias")),
    "mlp": Block(mlp_block),
}


def decay_gate(weights: Tensors, clinical: Tensor) -> Tensor:
    """Eq. 3: the weight of each person's clinical branch, sigmoid(max(dense(exp(-relu(W clinical))))).

    The maximum is over units. A sigmoid keeps their order, so it is applied once, afterwards.
    """
    decayed = namespace(clinical).exp(-relu(matmul(weights["gate.decay"].T, clinical)))
    return sigmoid(dense(weights, "gate", decayed).max(axis=0))


def stage_loss(log_odds: Tensor, batch: Tensors) -> Tensor:
    """Eq. 5: the binary cross-entropy of late against early MCI, over the people who have either label."""
    return masked_mean(namespace(log_odds).logaddexp(0, log_odds) - batch["late"] * log_odds, batch["staged"])


def risk_sets(time: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The order that `cox_loss` needs its rows in, and the arrays that it needs beside them, in that order.

    With the latest times first and the censored ahead of the events they tie with, everyone at risk of an event is
    among the first `at_risk` rows, and the first `survivors` of those outlast it.
    """
    order = np.lexsort((event, -time))
    time, event = time[order], event[order].astype(bool)
    at_risk = np.searchsorted(-time, -time, side="right")
    events_so_far = np.concatenate([[0], np.cumsum(event)])
    tied = events_so_far[at_risk] - events_so_far[np.searchsorted(-time, -time, side="left")]
    survivors = at_risk - tied
    share = np.where(event, (np.arange(len(time)) - survivors) / np.maximum(tied, 1), 0.0)
    return order, {"event": event, "at_risk": at_risk, "survivors": survivors, "tie_share": share}


def cox_loss(log_hazard: Tensor, batch: Tensors) -> Tensor:
    """The negative log partial likelihood for each event (Eq. 6), or zero if there is no event.

        loss = mean over events i of log(sum over those at risk of exp(h)) - h_i

    Under Efron's correction, the k-th of d tied events leaves k / d of the tied people's hazards out of that sum.
    `batch` holds the arrays of `risk_sets`, in its order.
    """
    xp = namespace(log_hazard)
    shifted = less_maximum(log_hazard, 0)
    running_total = xp.cumulative_sum(xp.exp(shifted), include_initial=True)
    share = batch["tie_share"]
    hazard_at_risk = (1 - share) * running_total[batch["at_risk"]] + share * running_total[batch["survivors"]]
    hazard_at_risk = xp.where(hazard_at_risk > _TINY, hazard_at_risk, _TINY)
    return masked_mean(xp.log(hazard_at_risk) - shifted, batch["event"])
