import numpy as np
import pandas as pd
import pytest
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import Ridge

from forecog.cohort import CATALOGUE
from forecog.learners import preprocessing
from forecog.learners.preprocessing import Preprocessor
from forecog.tasks import Landmarks


@pytest.fixture
def people():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "participant": [f"p{n}" for n in range(50)],
            "age": random.uniform(60, 90, 50),
            "sex": pd.array(random.choice(["F", "M"], 50), "str"),
            "marital_status": pd.array(random.choice(["married", "widowed", "divorced"], 50), "str"),
            "mmse": random.integers(18, 31, 50).astype(float),
            "hippocampus": random.normal(7, 1, 50),
            "icv": random.normal(1500, 100, 50),
        }
    )


def landmarks(table):
    return Landmarks(table, np.arange(len(table)))


def fitted(table, **options):
    return Preprocessor.fit(landmarks(table), [CATALOGUE[name] for name in table.columns[1:]], **options)


def z(values):
    return (values - values.mean()) / values.std(ddof=0)


def test_span_aed_scaling_follows_the_paper(people):
    expected = [
        z(people["age"]),
        people["sex"].eq("M"),
        *(people["marital_status"].eq(status) for status in ("divorced", "married", "widowed")),
        people["mmse"] / 30,
        z(people["hippocampus"] / people["icv"]),
        z(people["icv"]),
    ]
    result = fitted(people, scaling="span-aed").transform(landmarks(people))
    np.testing.assert_allclose(result, np.column_stack(expected).astype(float), atol=1e-9)


def test_new_people_are_scaled_by_the_training_people(people):
    result = fitted(people[["participant", "age"]]).transform(landmarks(people[:2].assign(age=[100.0, np.nan])))
    np.testing.assert_allclose(result[:, 0], [(100 - people["age"].mean()) / people["age"].std(ddof=0), 0], atol=1e-9)


def test_constant_and_rarely_measured_inputs_are_dropped(people):
    people = people.assign(mmse=28.0, age=people["age"][:3])
    assert {measure.name for measure in fitted(people).sources} == {"sex", "marital_status", "hippocampus", "icv"}


def test_mice_matches_scikit_learns_chained_equations():
    random = np.random.default_rng(1)
    truth = (random.normal(size=(400, 1)) + 0.5 * random.normal(size=(400, 5))) / 1.12
    values = np.where(random.random(truth.shape) < 0.2, np.nan, truth)
    theirs = IterativeImputer(
        Ridge(preprocessing.RIDGE), max_iter=50, tol=1e-5, imputation_order="roman"
    ).fit_transform(values)
    ours = preprocessing.Mice.fit(values).fill(values)
    gaps = np.isnan(values)
    assert np.abs(ours - theirs)[gaps].mean() < 0.005
    assert np.std((ours - truth)[gaps]) < 0.6
    np.testing.assert_array_equal(ours[~gaps], values[~gaps])


def test_mice_fills_a_column_that_was_complete_in_training():
    column = np.random.default_rng(2).normal(size=1000)
    filled = preprocessing.Mice.fit(np.column_stack([column, -column])).fill(np.array([[1.5, np.nan]]))
    assert filled[0, 1] == pytest.approx(-1.5, abs=0.03)
