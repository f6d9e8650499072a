"""KTMnet as a learner: a score at fixed times and the class at the last of them, from a baseline visit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from forecog.cohort import Measure
from forecog.errors import InputError
from forecog.learners.forecast import Forecast
from forecog.learners.nets import ktm_network
from forecog.learners.nets.ktm_network import Activation, Body, KernelSize, KtmNetwork
from forecog.learners.nets.layers import Width
from forecog.learners.nets.learner import Epochs, NetworkLearner, PreparedFit, in_chunks, require_shapes, with_shapes
from forecog.learners.nets.problem import Convergence, Schedule, TrainingProblem, bucket, resize
from forecog.learners.preprocessing import Preprocessor
from forecog.learners.protocol import Abilities, Array
from forecog.learners.targets import score_forecast
from forecog.tasks import Examples, Landmarks, Question

Modality = Literal["mri", "pet", "cognitive", "csf", "risk-factors", "radiomics", "other"]

MAX_INPUTS = 2000
_VALIDATION_FOLDS = 10
_RENAMED: dict[str, str] = {"demographics": "risk-factors", "genetics": "risk-factors", "context": "other"}


@dataclass(frozen=True, eq=False)
class KtmNetPredictor:
    network: KtmNetwork
    preprocessor: Preprocessor
    weights: dict[str, Array]
    gamma: float
    """The Gaussian layer's, frozen from the training people."""
    score: Measure
    floor: float
    """The score that a rectified output of zero stands for."""
    times: tuple[float, ...]
    convergence: Convergence | None = None

    def __post_init__(self) -> None:
        require_shapes(self.weights, self.network.shapes(len(self.preprocessor.columns)))

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        inputs = self.preprocessor.transform(landmarks)
        weights = {name: array.astype(float) for name, array in self.weights.items()}
        outputs = in_chunks(
            lambda rows: np.hstack(self.network.forward(weights, inputs[rows], self.gamma)), len(inputs)
        )
        values, log_chances = np.split(outputs, [self.network.scores], axis=1)
        return Forecast(
            horizons,
            classes=np.exp(log_chances) if self.network.classes else None,
            scores=score_forecast(self.score, self.times, self.floor + values, horizons) if self.network.scores else {},
        )


class KtmNet(NetworkLearner):
    """The kernelised and tensorised multitask network (Tabarestani et al. 2022)."""

    stores = KtmNetPredictor

    body: Body = "tensorised"
    """What lies between the fusion and the heads. The others are the paper's ablations."""
    targets: Literal["both", "scores", "classes"] = "both"
    modalities: tuple[Modality, ...] = ()
    """The branches, each of which must have an input. By default, all that have."""
    filters: Width = 64
    kernel_size: KernelSize = 3
    activation: Activation = "relu"
    dropout: float = Field(0.1, ge=0, le=0.9)
    alpha: NonNegativeFloat = 1.0
    """The weight of the scores' mean squared error."""
    beta: NonNegativeFloat = 75.0
    """The weight of the classes' cross-entropy."""
    l1: NonNegativeFloat = 0.01
    """On the heads' weights."""
    centre_l1: NonNegativeFloat = 0.0
    """On the Gaussian layer's centres."""
    learning_rate: PositiveFloat = 1e-3
    batch_size: int = Field(150, ge=1, le=4096)
    epochs: Epochs = 200
    patience: Epochs | None = None
    """The epochs without improvement that stop the training. By default the paper's 30, but fewer in a cohort so much
    larger than the paper's that each epoch is many more steps."""

    def abilities(self) -> Abilities:
        return Abilities(("trajectory",), ("scores", "classes") if self.targets == "both" else (self.targets,))

    def require_inputs(self, question: Question) -> None:
        present = set(map(_modality, question.inputs))
        if absent := [modality for modality in self.modalities if modality not in present]:
            raise InputError(
                f"This variant of ktmnet needs {' and '.join(absent)} inputs, and there are none. "
                "Add them, or choose another model."
            )
        if (count := len(self._measures(question))) > MAX_INPUTS:
            raise InputError(
                f"ktmnet takes at most {MAX_INPUTS:,} inputs, and was given {count:,}. "
                "Narrow them with --inputs or --exclude."
            )

    def prepare(self, examples: Examples, seed: int) -> PreparedFit:
        question = examples.question
        self.require_inputs(question)
        network = self._network(question)
        floor = _floor(question.scores[0], examples.score_table())
        targets = _targets(examples, network, floor)
        usable = np.hstack([targets["measured"], targets["classes"]]).sum(axis=1) > 0
        validating = _validation_people(examples, usable, seed)
        preprocessor = Preprocessor.fit(examples.landmarks, self._measures(question))
        inputs = preprocessor.transform(examples.landmarks)
        widths = list(Counter(map(_modality, preprocessor.sources)).values())
        weights = ktm_network.initial_weights(network, widths, np.random.default_rng(seed))
        weights["heads.bias"] = _base_rates(targets)
        gamma = ktm_network.initial_gamma(weights, inputs)

        room = bucket(inputs.shape[1], least=48, per_doubling=2)
        arrays = targets | {"inputs": resize(inputs, (len(inputs), room))}
        numbers = {name: getattr(self, name) for name in ("alpha", "beta", "l1", "centre_l1", "dropout")}
        problem = TrainingProblem(
            network,
            with_shapes(weights, network.shapes(room)),
            {name: array[usable & ~validating] for name, array in arrays.items()},
            {name: array[validating] for name, array in arrays.items()},
            Schedule(self.epochs, self.patience or _usual_patience(examples.people), self.learning_rate),
            seed,
            self.batch_size,
            constants=numbers | {"gamma": gamma},
            step_scale=with_shapes(ktm_network.fusion_masks(widths), network.shapes(room)),
        )

        def finish(trained: Mapping[str, np.ndarray]) -> KtmNetPredictor:
            kept = with_shapes(trained, network.shapes(inputs.shape[1]))
            return KtmNetPredictor(network, preprocessor, kept, gamma, question.scores[0], floor, question.horizons)

        return PreparedFit(problem, finish)

    def _network(self, question: Question) -> KtmNetwork:
        scores = 0 if self.targets == "classes" else len(question.horizons)
        classes = 0 if self.targets == "scores" else len(question.classes)
        if self.body != "tensorised":
            return KtmNetwork(scores, classes, self.body)
        return KtmNetwork(scores, classes, self.body, self.filters, self.kernel_size, self.activation)

    def _measures(self, question: Question) -> list[Measure]:
        """The inputs that it uses, modality by modality."""
        wanted = [each for each in get_args(Modality) if each in self.modalities or not self.modalities]
        return [measure for each in wanted for measure in question.inputs if _modality(measure) == each]


def _usual_patience(people: int) -> int:
    """The paper's 30 epochs, or as many as see 75,000 people's rows if that is fewer, but at least 5."""
    return int(np.clip(75_000 // people, 5, 30))


def _modality(measure: Measure) -> str:
    return _RENAMED.get(measure.modality, measure.modality)


def _floor(score: Measure, values: np.ndarray) -> float:
    return float(np.nanmean(values) - 6 * np.nanstd(values)) if score.low is None else score.low


def _targets(examples: Examples, network: KtmNetwork, floor: float) -> dict[str, np.ndarray]:
    scores = examples.score_table()[:, : network.scores] - floor
    classes = examples.label[:, None] == np.arange(network.classes)
    return {"scores": np.nan_to_num(scores), "measured": ~np.isnan(scores), "classes": classes}


def _base_rates(targets: Mapping[str, np.ndarray]) -> np.ndarray:
    """Biases that forecast the mean score and each class's share. From zero, a rectified output can die at once."""
    means = targets["scores"].sum(axis=0) / np.maximum(targets["measured"].sum(axis=0), 1)
    counts = targets["classes"].sum(axis=0) + 1
    return np.concatenate([means, np.log(counts / counts.sum())])


def _validation_people(examples: Examples, usable: np.ndarray, seed: int) -> np.ndarray:
    """A tenth of the people who have a target."""
    having = examples if usable.all() else examples.take(usable)
    if having.people < _VALIDATION_FOLDS:
        raise InputError(
            f"ktmnet needs at least {_VALIDATION_FOLDS} training people with a target, and has {having.people}. "
            "Add people or follow-up."
        )
    validating = usable.copy()
    validating[usable] = having.assign_folds(_VALIDATION_FOLDS, seed) == 0
    return validating
