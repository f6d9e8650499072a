"""What the networks share as learners: a problem is prepared in NumPy, trained under JAX, and made a predictor."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from forecog.learners.nets.layers import Shapes
from forecog.learners.nets.problem import Convergence, Trained, TrainingProblem, resize
from forecog.learners.protocol import Learner, Predictor
from forecog.tasks import Examples
from forecog.workers import one_blas_thread

Epochs = Annotated[int, Field(ge=1, le=1_000_000)]

_PEOPLE_AT_ONCE = 512
_MOST_IN_A_WAVE = 32


@dataclass(frozen=True, eq=False)
class PreparedFit:
    problem: TrainingProblem
    finish: Callable[[Mapping[str, np.ndarray]], Any]
    """Makes the predictor, a dataclass with the field `convergence`, from the trained weights."""

    def predictor(self, trained: Trained) -> Predictor:
        return replace(self.finish(trained.weights), convergence=Convergence(trained.best_epoch, trained.epochs_run))


class NetworkLearner(Learner):
    @abstractmethod
    def prepare(self, examples: Examples, seed: int) -> PreparedFit:
        """Everything about a fit but the training itself."""

    def fit(self, examples: Examples, seed: int) -> Predictor:
        prepared = self.prepare(examples, seed)
        from forecog.learners.nets.training import train

        return prepared.predictor(train(prepared.problem))

    def fits_together(self) -> bool:
        from forecog.learners.nets.training import on_accelerator

        return on_accelerator()

    @classmethod
    def fit_together(
        cls, learners: Sequence[Self], training_sets: Sequence[Examples], seeds: Sequence[int]
    ) -> list[Predictor]:
        """Fit each learner to its own examples. Those that differ only in numbers or inputs train as one program.

        Fits go to the device in waves, and the next wave is preprocessed while one trains.
        """
        from forecog.learners.nets.training import train_together

        def finish(fits: list[PreparedFit], size: int) -> list[Predictor]:
            # A short wave is filled up with repeats, since another size would be another program to compile.
            trained = train_together([fit.problem for fit in islice(cycle(fits), size)])
            return [fit.predictor(result) for fit, result in zip(fits, trained, strict=False)]

        waves = max(1, math.ceil(len(seeds) / _MOST_IN_A_WAVE))
        size = math.ceil(len(seeds) / waves)
        prepared = (
            each.prepare(people, seed) for each, people, seed in zip(learners, training_sets, seeds, strict=True)
        )
        # Preprocessing is thousands of tiny products, on which a server's other cores would only spin.
        with one_blas_thread, ThreadPoolExecutor(1) as device:
            finishing = [device.submit(finish, list(islice(prepared, size)), size) for _ in range(waves)]
            return [predictor for wave in finishing for predictor in wave.result()]


def with_shapes(arrays: Mapping[str, np.ndarray], shapes: Shapes) -> dict[str, np.ndarray]:
    """`arrays`, with those that `shapes` names padded or cropped. Weights of zero on inputs of zero stay zero."""
    return {name: resize(array, shapes[name]) if name in shapes else array for name, array in arrays.items()}


def require_shapes(weights: Mapping[str, np.ndarray], shapes: Shapes) -> None:
    """Refuse stored weights that do not belong to the stored structure."""
    if {name: array.shape for name, array in weights.items()} != shapes:
        raise ValueError("the weights do not fit the network")


def in_chunks(forward: Callable[[slice], np.ndarray], people: int) -> np.ndarray:
    """`forward` on a few hundred people at a time, so that memory does not grow with the widest layer."""
    starts = range(0, max(people, 1), _PEOPLE_AT_ONCE)
    return np.concatenate([forward(slice(start, start + _PEOPLE_AT_ONCE)) for start in starts])
