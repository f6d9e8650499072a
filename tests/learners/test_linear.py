import numpy as np
import pytest

from forecog.learners.linear import Logistic
from forecog.tasks import TaskSettings, build_examples
from tests.synthetic import simulation


@pytest.mark.parametrize("task", ["conversion", "trajectory"])
def test_logistic_weights_are_where_the_penalised_likelihood_is_level(task):
    examples = build_examples(simulation().cohort, TaskSettings(task=task))
    examples = examples.take(examples.label >= 0)
    predictor = Logistic(ridge=7).fit(examples, seed=0)
    chances = predictor.predict(examples.landmarks, np.array([1.0])).classes
    residuals = np.eye(chances.shape[1])[examples.label] - chances
    slope = predictor.preprocessor.transform(examples.landmarks).T @ residuals
    np.testing.assert_allclose(slope[:, 1:], 7 * predictor.weights[:, 1:], atol=0.02)
