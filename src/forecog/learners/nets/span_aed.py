"""SPAN-AED as a learner: early or late MCI, and the time to dementia, from a baseline visit."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from forecog.cohort import Measure
from forecog.errors import InputError
from forecog.learners.forecast import Forecast
from forecog.learners.hazards import Baseline
from forecog.learners.nets.layers import glorot, sigmoid
from forecog.learners.nets.learner import Epochs, NetworkLearner, PreparedFit, require_shapes, with_shapes
from forecog.learners.nets.problem import Convergence, Schedule, TrainingProblem, bucket
from forecog.learners.nets.span_network import BLOCKS, Branch, Degree, Encoder, Fusion, SpanNetwork, Widths, risk_sets
from forecog.learners.onset import with_imputed_onsets
from forecog.learners.preprocessing import Preprocessor
from forecog.learners.protocol import MIN_PEOPLE_STORED, Abilities, Array
from forecog.tasks import UNLABELLED, Event, Examples, Landmarks, Question

_VALIDATION_FOLDS = 5
_VALIDATE_EVERY = 5
# How far Adam must have been able to move a weight before training may stop. The Glorot start has a plateau to cross.
_WARM_UP = {"conditioned": 0.05, "glorot": 0.2}
_WEIGHT_DECAY = {"conditioned": 4.0, "glorot": 0.0}

RadiomicsKind = Literal["shape", "texture"]

Weights = dict[str, np.ndarray]

_ATTENTION_STEP_SCALE = 0.3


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
                weights = for_paper_scaling(weights, preprocessors)
            baseline = Baseline.fit(examples, network.forward(weights, inputs)[0])
            return SpanAedPredictor(network, preprocessors, weights, baseline, staged=bool(examples.question.classes))

        standard = standardised(inputs, preprocessors)
        dated = with_imputed_onsets(examples, standard[network.branches[0]], seed)
        seen = standard if self.start == "conditioned" else inputs
        return PreparedFit(self._problem(network, dated, seen, validating, seed), finish)

    def _problem(
        self, network: SpanNetwork, examples: Examples, inputs: dict[str, np.ndarray], validating: np.ndarray, seed: int
    ) -> TrainingProblem:
        columns = {branch: inputs[branch].shape[1] for branch in network.branches}
        weights = glorot(network.shapes(columns), np.random.default_rng(seed))
        weights, step_scale = conditioned(network, weights) if self.start == "conditioned" else (weights, {})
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
    events = examples.cases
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


def radiomics_of(measures: Sequence[Measure], tissues: Collection[str], kinds: Collection[str]) -> list[Measure]:
    """Those named `<tissue>_<class>_<feature>`. Texture is every class but shape, first order included."""
    chosen = []
    for measure in measures:
        tissue, feature_class, *_ = *measure.name.lower().rsplit("_", 2), ""
        kind = "shape" if feature_class == "shape" else "texture"
        if measure.modality == "radiomics" and tissue in map(str.lower, tissues) and kind in kinds:
            chosen.append(measure)
    return chosen


def fit_preprocessors(landmarks: Landmarks, measures: Mapping[Branch, Sequence[Measure]]) -> dict[Branch, Preprocessor]:
    """One for each branch that has anything to learn from. The imaging branch's sees only people with a scan."""
    preprocessors = {}
    for branch, own in measures.items():
        columns = (landmarks.known[measure.name] for measure in own)
        if any(column.count() >= MIN_PEOPLE_STORED and column.nunique() > 1 for column in columns):
            present = _has_any(landmarks, own)
            preprocessors[branch] = Preprocessor.fit(
                landmarks if present.all() else landmarks.take(present), own, scaling="span-aed"
            )
    return preprocessors


def branch_inputs(landmarks: Landmarks, preprocessors: Mapping[Branch, Preprocessor]) -> dict[str, np.ndarray]:
    """What `SpanNetwork.forward` takes."""
    imaging = preprocessors["imaging"].sources if "imaging" in preprocessors else []
    inputs: dict[str, np.ndarray] = {branch: each.transform(landmarks) for branch, each in preprocessors.items()}
    return inputs | {"scanned": _has_any(landmarks, imaging)}


def _has_any(landmarks: Landmarks, measures: Sequence[Measure]) -> np.ndarray:
    found = np.zeros(len(landmarks.known), bool)
    for measure in measures:
        if not found.all():
            found |= landmarks.known[measure.name].notna().to_numpy()
    return found


def conditioned(network: SpanNetwork, weights: Weights) -> tuple[Weights, dict[str, float]]:
    """Starting weights made from Glorot's, and the factor by which Adam's step is scaled for each.

    Each softmax shrinks the signal by about its width, so from Glorot's weights SPAN's log-hazards are all but equal.
    Adam then spends hundreds of steps growing every weight alike, and by the time the output moves the softmaxes are
    saturated. This start removes that plateau, and leaves the equations as they are:

    - Attention starts uniform and moves slowly.
    - The output layer starts at zero.
    - A kernel whose input a softmax has shrunk is drawn, and moves, as many times larger as that softmax is wide.

    The rules name no encoder, so each starts with a signal of the same size, which a step changes by as much.
    """
    block = BLOCKS[network.encoder]
    attention = [name for name in weights if name.endswith(block.attention)]
    step_scale: dict[str, float] = dict.fromkeys(attention, _ATTENTION_STEP_SCALE)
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
