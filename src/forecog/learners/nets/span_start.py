"""Where SPAN-AED's training starts, and how fast each weight moves.

Each softmax shrinks the signal by about its width, so from Glorot weights SPAN's log-hazards are all but equal. Adam
then spends hundreds of steps growing every weight alike, and by the time the output moves the softmaxes are saturated.
The conditioned start removes that plateau and leaves the equations as they are. Its rules name no encoder, so that each
starts with a signal of the same size, which a step changes by as much.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from forecog.learners.nets.span_network import BLOCKS, Branch, SpanNetwork
from forecog.learners.preprocessing import Preprocessor

Weights = dict[str, np.ndarray]

_ATTENTION_PACE = 0.3


def conditioned(network: SpanNetwork, weights: Weights) -> tuple[Weights, dict[str, float]]:
    """Starting weights made from Glorot ones, and the step_scale of each.

    Attention starts uniform and moves slowly, and the heads start at zero. A kernel whose input a softmax has shrunk is
    drawn, and moves, as many times larger as that softmax is wide.
    """
    block = BLOCKS[network.encoder]
    attention = [name for name in weights if name.endswith(block.attention)]
    step_scale: dict[str, float] = dict.fromkeys(attention, _ATTENTION_PACE)
    if block.shrinks:
        not_after_softmax = {"gate.kernel", *(f"{branch}.0.first.kernel" for branch in network.branches)}
        later = [name for name in weights if name.endswith(("kernel", "decay")) and name not in not_after_softmax]
        step_scale |= {name: len(weights[name]) for name in later} | {"heads.kernel": network.widths[-1]}
    gains = step_scale | dict.fromkeys([*attention, "heads.kernel"], 0)
    return {name: array * gains.get(name, 1) for name, array in weights.items()}, step_scale


def standardised(inputs: Mapping[str, np.ndarray], preprocessors: Mapping[Branch, Preprocessor]) -> Weights:
    """The inputs as z-scores. Divided by its maximum, MMSE varies a tenth as much as age, and is learnt as slowly."""
    return {**inputs, **{branch: (inputs[branch] - own.offset) / own.gain for branch, own in preprocessors.items()}}


def for_paper_scaling(weights: Weights, preprocessors: Mapping[Branch, Preprocessor]) -> Weights:
    """Weights trained on `standardised` inputs, made to give the same outputs from the original ones."""
    weights = dict(weights)
    for branch, own in preprocessors.items():
        kernel = weights[f"{branch}.0.first.kernel"] / own.gain[:, None]
        weights[f"{branch}.0.first.kernel"] = kernel
        weights[f"{branch}.0.first.bias"] = weights[f"{branch}.0.first.bias"] - own.offset @ kernel
    return weights
