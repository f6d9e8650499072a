"""SPAN-AED as a learner: early or late MCI, and the time to dementia, from a baseline visit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from forecog.cohort import Measure
from forecog.errors import InputError
from forecog.learners.forecast import Forecast
from forecog.learners.hazards import Baseline
from forecog.learners.nets import span_start
from forecog.learners.nets.cox_loss import risk_sets
from forecog.learners.nets.layers import glorot, sigmoid
from forecog.learners.nets.learner import Epochs, NetworkLearner, PreparedFit, require_shapes, with_shapes
from forecog.learners.nets.problem import Convergence, Schedule, TrainingProblem, bucket
from forecog.learners.nets.span_inputs import RadiomicsKind, branch_inputs, fit_preprocessors, radiomics_of
from forecog.learners.nets.span_network import Branch, Degree, Encoder, Fusion, SpanNetwork, Widths
from forecog.learners.onset import with_imputed_onsets
from forecog.learners.preprocessing import Preprocessor
from forecog.learners.protocol import Abilities, Array
from forecog.tasks import UNLABELLED, Event, Examples, Landmarks, Question

_VALIDATION_FOLDS = 5
_VALIDATE_EVERY = 5
# How far Adam must have been able to move a weight before training may stop. The Glorot start has a plateau to cross.
_WARM_UP = {"conditioned": 0.05, "glorot": 0.2}
_WEIGHT_DECAY = {"conditioned": 4.0, "glorot": 0.0}


@dataclass(frozen=True, eq=False)
class SpanAedPredictor:
    network: SpanNetwork
    preprocessors: dict[Branch, Preprocessor]
    weights: dict[str, Array]
    baseline: Baseline
    staged: bool
    """Whether the stage head had early and late labels to learn from."""
    convergence: Convergence | None = None

    def __post_init__(self) -> None:
        if set(self.preprocessors) != set(self.network.branches):
            raise ValueError("the inputs do not fit the network")
        require_shapes(self.weights, self.network.shapes(_columns(self.preprocessors)))

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        log_hazard, log_odds = self.network.forward(self.weights, branch_inputs(landmarks, self.preprocessors))
        classes = sigmoid(np.column_stack([-log_odds, log_odds])) if self.staged else None
        return replace(self.baseline.forecast(log_hazard, horizons), classes=classes)


class SpanAed(NetworkLearner):
    """Stacked polynomial attention, fused by adaptive exponential decay (Ho, Jeong and Kim 2023)."""

    stores = SpanAedPredictor

    encoder: Encoder = "span"
    fusion: Fusion = "aed"
    branches: Literal["both", "clinical", "imaging"] = "both"
    imaging: Literal["auto", "radiomics", "volumes"] = "auto"
    """What the imaging branch takes. `auto` is radiomics if there are any, and otherwise the MRI volumes."""
    tissues: tuple[str, ...] = Field(("csf",), min_length=1)
    """With `kinds`, which radiomics: `gm`, `wm`, `csf`, or any other region that has them."""
    kinds: tuple[RadiomicsKind, ...] = Field(("texture",), min_length=1)
    widths: Widths = (32, 22)
    """Of each block in a branch."""
    degree: Degree = 3
    dropout: float = Field(0.3, ge=0, le=0.9)
    """After the first block. Later blocks have 0.7 times as much."""
    l2: NonNegativeFloat = 1e-5
    start: Literal["conditioned", "glorot"] = "conditioned"
    """`glorot` is the authors' plain initialisation, from which SPAN starts on a plateau."""
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat | None = None
    """Decoupled, as in AdamW. By default 4, which limits the harm when a small validation set lets training run on;
    with the `glorot` start 0, since its weights must grow large."""
    epochs: Epochs = 1000
    """Each is one step on all the training people."""
    patience: Epochs = 100

    def abilities(self) -> Abilities:
        return Abilities(("conversion",), ("risk", "classes"))

    def require_inputs(self, question: Question) -> None:
        self._branch_measures(question)

    def prepare(self, examples: Examples, seed: int) -> PreparedFit:
        examples = examples if examples.at_risk.all() else examples.take(examples.at_risk)
        validating = _validation_people(examples, seed)
        preprocessors = fit_preprocessors(examples.landmarks, self._branch_measures(examples.question))
        if not preprocessors:
            kind = "" if self.branches == "both" else f"{self.branches} "
            raise InputError(
                f"No {kind}input varies among the training people. Check the table, --inputs and --exclude."
            )
        fusion = self.fusion if len(preprocessors) == 2 else "aed"
        network = SpanNetwork(tuple(preprocessors), self.encoder, fusion, self.widths, self.degree)
        inputs = branch_inputs(examples.landmarks, preprocessors)

        def finish(trained: Mapping[str, np.ndarray]) -> SpanAedPredictor:
            weights = with_shapes(trained, network.shapes(_columns(preprocessors)))
            if self.start == "conditioned":
                weights = span_start.for_paper_scaling(weights, preprocessors)
            baseline = Baseline.fit(examples, network.forward(weights, inputs)[0])
            return SpanAedPredictor(network, preprocessors, weights, baseline, staged=bool(examples.question.classes))

        standard = span_start.standardised(inputs, preprocessors)
        dated = with_imputed_onsets(examples, standard[network.branches[0]], seed)
        seen = standard if self.start == "conditioned" else inputs
        return PreparedFit(self._problem(network, dated, seen, validating, seed), finish)

    def _problem(
        self, network: SpanNetwork, examples: Examples, inputs: dict[str, np.ndarray], validating: np.ndarray, seed: int
    ) -> TrainingProblem:
        columns = {branch: inputs[branch].shape[1] for branch in network.branches}
        weights = glorot(network.shapes(columns), np.random.default_rng(seed))
        weights, step_scale = span_start.conditioned(network, weights) if self.start == "conditioned" else (weights, {})
        room = {branch: bucket(count, least=32, per_doubling=2) for branch, count in columns.items()}
        inputs = with_shapes(inputs, {branch: (len(examples), count) for branch, count in room.items()})
        decay = _WEIGHT_DECAY[self.start] if self.weight_decay is None else self.weight_decay
        warm_up = min(round(_WARM_UP[self.start] / self.learning_rate), self.epochs)
        return TrainingProblem(
            network,
            with_shapes(weights, network.shapes(room)),
            _full_batch(examples, inputs, ~validating),
            _full_batch(examples, inputs, validating),
            Schedule(self.epochs, self.patience, self.learning_rate, decay, _VALIDATE_EVERY, warm_up),
            seed,
            constants={"dropout": self.dropout, "l2": self.l2},
            step_scale=step_scale,
        )

    def _branch_measures(self, question: Question) -> dict[Branch, list[Measure]]:
        clinical = [measure for measure in question.inputs if measure.modality != "radiomics"]
        imaging = [] if self.branches == "clinical" else self._imaging_measures(question.inputs)
        clinical = [] if self.branches == "imaging" else [measure for measure in clinical if measure not in imaging]
        if not clinical and not imaging:
            wanted = "MRI volumes or radiomics. Add --imaging" if self.branches == "imaging" else "clinical inputs"
            raise InputError(f"This variant of span-aed needs {wanted}, or choose another model.")
        return {"clinical": clinical, "imaging": imaging}

    def _imaging_measures(self, inputs: tuple[Measure, ...]) -> list[Measure]:
        has_radiomics = any(measure.modality == "radiomics" for measure in inputs)
        if self.imaging == "volumes" or (self.imaging == "auto" and not has_radiomics):
            return [measure for measure in inputs if measure.modality == "mri"]
        if chosen := radiomics_of(inputs, self.tissues, self.kinds):
            return chosen
        remedy = "Set span-aed.tissues and span-aed.kinds to some that they have" if has_radiomics else "Add --imaging"
        wanted = f"{' or '.join(self.kinds)} radiomics of {' or '.join(self.tissues)}"
        raise InputError(f"This variant of span-aed needs {wanted}, and the inputs have none. {remedy}.")


def _columns(preprocessors: Mapping[Branch, Preprocessor]) -> dict[Branch, int]:
    return {branch: len(preprocessor.columns) for branch, preprocessor in preprocessors.items()}


def _validation_people(examples: Examples, seed: int) -> np.ndarray:
    """A fifth of the people. Folds are dealt by outcome, so with enough events each has one."""
    events = len(set(examples.person[examples.event == Event.ENDPOINT]))
    if events < _VALIDATION_FOLDS:
        raise InputError(
            f"span-aed needs at least {_VALIDATION_FOLDS} events among its training people, and has {events} among "
            f"{examples.people}. Add people or follow-up, or choose cox."
        )
    return examples.assign_folds(_VALIDATION_FOLDS, seed) == 0


def _full_batch(examples: Examples, inputs: Mapping[str, np.ndarray], chosen: np.ndarray) -> dict[str, np.ndarray]:
    rows = np.flatnonzero(chosen)
    order, risks = risk_sets(examples.time[rows], examples.event[rows] == Event.ENDPOINT)
    arrays = {**inputs, "late": examples.label == 1, "staged": examples.label != UNLABELLED}
    return {name: array[rows[order]] for name, array in arrays.items()} | risks
