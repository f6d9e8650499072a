"""Users' own estimators and learners, in the same folds and report as forecog's."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

import forecog
from forecog import Abilities, Forecast, InputError, Learner, cross_validate, read_cohort
from forecog.stats import kaplan_meier
from tests.synthetic import crowd

COHORT = read_cohort(crowd(120))
QUICK = {"folds": 2, "settings": {"resamples": 20}}


class Ranker:
    """Like scikit-survival's support vector machines: it is fitted to events and times, and only ranks people."""

    def fit(self, features, outcomes):
        assert outcomes.dtype.names == ("event", "time")
        self.weights = np.linalg.lstsq(features, outcomes["event"] - outcomes["event"].mean())[0]
        return self

    def predict(self, features):
        return np.asarray(features) @ self.weights

    def predict_survival_function(self, features):
        raise ValueError("It has no baseline.")


class Curves(Ranker):
    """Like its forests: it gives step functions of survival, here the Kaplan-Meier curve of one of two groups."""

    def fit(self, features, outcomes):
        high = super().fit(features, outcomes).predict(features) > 0
        times = np.unique(outcomes["time"])
        groups = (outcomes[high == each] for each in (False, True))
        self.curves = [SimpleNamespace(x=times, y=kaplan_meier(each["time"], each["event"], times)) for each in groups]
        return self

    def predict_survival_function(self, features):
        return [self.curves[int(score > 0)] for score in self.predict(features)]


class Rule(Learner):
    """A risk that rises as memory falls, and that learns nothing."""

    rate: float = 0.1

    def abilities(self):
        return Abilities(tasks=("forecast",), outputs=("risk",))

    def fit(self, examples, seed):
        return self

    def predict(self, landmarks, horizons):
        hazard = self.rate * np.exp((50 - landmarks.known["memory"].to_numpy()) / 8)
        return Forecast(horizons, risk=1 - np.exp(-np.outer(hazard, horizons)))


def headline(results, metric):
    rows = results.metrics[results.metrics[["subgroup", "horizon"]].isna().all(axis=1)]
    return rows[rows["metric"].eq(metric)].set_index("model")["value"]


@pytest.fixture(scope="module")
def results():
    models = {
        "mine": (LogisticRegression(max_iter=500), Ridge()),
        "margins": RidgeClassifier(),
        "ranker": Ranker(),
        "curves": Curves(),
        "rule": Rule(),
        "a second cox": "cox",
    }
    return cross_validate(COHORT, models=models, **QUICK)


def test_every_kind_of_model_is_scored_under_its_label(results):
    concordance = headline(results, "c_index")
    assert list(concordance.index) == ["mine", "margins", "ranker", "curves", "rule", "a second cox", "cox", "average"]
    assert (concordance.drop("average") > 0.65).all()
    assert concordance["a second cox"] == concordance["cox"]
    assert headline(results, "mmse_mae")["mine"] < headline(results, "mmse_mae")["carry-forward"]
    assert b"LogisticRegression(max_iter=500)" in results.report["report.html"]


@pytest.mark.parametrize("model", ["mine", "margins", "ranker", "curves"])
def test_an_estimator_gives_risks_of_the_right_size(results, model):
    mean_risk = results.predictions_at([2]).groupby("model")["risk_dementia"].mean()
    assert mean_risk[model] == pytest.approx(mean_risk["cox"], rel=0.2)


def test_a_flexible_estimator_learns_nothing_of_held_out_people():
    table = crowd(120)
    noise = np.random.default_rng(0).normal(size=120).repeat(5)
    tree = DecisionTreeClassifier()
    scored = cross_validate(table[["participant", "years", "diagnosis"]].assign(tag=noise), models=[tree], **QUICK)
    assert headline(scored, "c_index")["DecisionTreeClassifier"] < 0.62
    assert not hasattr(tree, "classes_")
    assert tree.random_state is None


def test_a_changed_model_is_never_taken_for_the_earlier_run():
    class Changed(Rule):
        def predict(self, landmarks, horizons):
            return super().predict(landmarks, 2 * horizons)

    small = crowd(30)
    one, other = (cross_validate(small, models={"mine": each()}, **QUICK) for each in (Rule, Changed))
    assert one.fingerprint != other.fingerprint


def test_predictions_are_numbers_beside_the_fold_and_what_was_observed(results):
    table = results.predictions_at([1, 2.25, 40]).query("model == 'mine'")
    assert table.drop(columns=["model", "participant", "median_onset"]).dtypes.map(pd.api.types.is_numeric_dtype).all()
    assert table.groupby("participant")["fold"].nunique().eq(1).all()
    assert table.query("horizon == 40")[["risk_dementia", "mmse"]].isna().all(axis=None)

    visits = COHORT.visits.set_index(["participant", "years"])
    first = table.query("horizon == 1 and years == 0").set_index("participant")
    a_year_on = visits.xs(1, level="years").loc[first.index]
    assert first["observed_mmse"].equals(a_year_on["mmse"])
    assert list(first["observed_endpoint"]) == list(a_year_on["diagnosis"].eq("dementia"))


class Misshapen(Rule):
    def predict(self, landmarks, horizons):
        return Forecast(horizons, risk=np.zeros(len(landmarks)))


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ({"mine": LogisticRegression}, {}, r"Give an instance of it: LogisticRegression\(\)"),
        ({"mine": 3}, {}, "cannot forecast"),
        ({"mine": "coxx"}, {}, 'Did you mean "cox"'),
        ({"../mine": Ridge()}, {}, "cannot label a model"),
        ({"cox": Ridge()}, {}, "name of a comparator"),
        ([Ridge(), Ridge(2)], {}, 'Two models are called "Ridge"'),
        ({"mine": Ridge()}, {"task": "conversion"}, "mine forecasts scores, and this task has none"),
        ({"mine": Rule()}, {"task": "conversion"}, "is for the forecast task"),
        ({"mine": Ridge(alpha=-1)}, {}, r'Model "mine" failed .*alpha'),
        ({"mine": Rule(rate=-1)}, {}, "risk is not a chance"),
        ({"mine": Misshapen()}, {}, "risk has the shape"),
    ],
)
def test_a_model_that_cannot_be_used_is_explained(models, options, message):
    with pytest.raises(InputError, match=message):
        cross_validate(COHORT, models=models, **options, **QUICK)


def test_an_outside_model_is_not_saved():
    with pytest.raises(InputError, match="evaluated, but not saved"):
        forecog.fit(COHORT, model=Ridge())


def test_scikit_learn_scikit_survival_and_a_file_share_a_report_on_paquid(real_data, tmp_path):
    survival = pytest.importorskip("sksurv.linear_model")
    cohort = read_cohort(real_data / "cohorts" / "paquid.csv")
    horizons = pd.read_csv(forecog.export_folds(cohort, tmp_path, **QUICK))["horizon"].unique()
    inside = cross_validate(cohort, models=["cox"], **QUICK)
    inside.predictions_at(horizons).query("model == 'cox'").to_csv(tmp_path / "cox.csv")

    models = {"sklearn": LogisticRegression(C=0.05), "sksurv": survival.CoxPHSurvivalAnalysis(30)}
    together = cross_validate(cohort, models=models | {"file": tmp_path / "cox.csv"}, **QUICK)
    assert (headline(together, "c_index")[["sklearn", "sksurv", "file"]] > 0.76).all()
    sent, own = together.metrics.query("model == 'file'"), together.metrics.query("model == 'cox'")
    np.testing.assert_array_equal(sent[["value", "low", "high"]], own[["value", "low", "high"]])
    assert all(label.encode() in together.report["report.html"] for label in ("sklearn", "sksurv", "file"))
