import re

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import InputError, plan_trial
from forecog.learners import Forecast
from forecog.tasks import TaskSettings, build_examples
from forecog.trial import Candidates, TrialDesign, make_plan
from tests.synthetic import QUICK, among_crowd, crowd, history, simulation


def evaluated(cohort, **options):
    return forecog.cross_validate(cohort, folds=2, settings=QUICK | options.pop("settings", {}), **options)


@pytest.fixture(scope="module")
def results():
    return evaluated(crowd(300), models=["ensemble", "carry-forward"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    forecog.write_report(
        evaluated(simulation().cohort, models=["cox"], inputs=["age", "adas13", "hippocampus"]), folder
    )
    return folder


def candidates(cohort, **design):
    """With a forecast risk that rises with each landmark's age."""
    examples = build_examples(cohort, TaskSettings())
    risk = examples.landmarks.known["age"].to_numpy()[:, None] / 200 * [0, 1]
    people = Candidates.of(examples, Forecast(np.array([0.0, 3.0]), risk), TrialDesign(**design))
    return people, list(examples.landmarks.participants[people.landmarks])


def test_figures_match_a_count_from_the_predictions_file(results):
    """Nobody in this cohort is lost, so rates are plain shares."""
    visits = crowd(300).set_index(["participant", "years"])
    forecasts = results.predictions.query("model == 'ensemble' and years == 0 and horizon == 3")
    risk = forecasts.set_index("participant")["risk_dementia"]
    start, end = (visits.xs(years, level="years").loc[risk.index] for years in (0, 3))
    passes, demented, change = risk >= 0.4, end["diagnosis"] == "dementia", end["mmse"] - start["mmse"]

    plan = plan_trial(results, visits=[36], cutoffs=[0.4], dropout=0, screening_cost=7, yearly_cost=100)
    row = plan.table.iloc[1]
    assert (row["people"], row["events"]) == (passes.sum(), demented[passes].sum())
    assert row["event_rate"] == pytest.approx(demented[passes].mean(), rel=1e-5)
    assert row["excluded_rate"] == pytest.approx(demented[~passes].mean(), rel=1e-5)
    # The mixed model draws on the other visits too.
    assert row["score_change"] == pytest.approx(change[passes].mean(), abs=change[passes].sem())
    assert row["score_sd"] == pytest.approx(change[passes].std(), rel=0.05)
    # With one visit, the log-rank test compares two proportions.
    rates = np.array([row["event_rate"], 1 - (1 - row["event_rate"]) ** 0.75])
    angles = np.arcsin(np.sqrt(rates))
    assert row["event_randomise"] == pytest.approx((1.96 + 0.8416) ** 2 / np.diff(angles)[0] ** 2, rel=0.01)
    assert row["event_screen"] == np.ceil(row["event_randomise"] / passes.mean())
    assert row["event_cost"] == 7 * row["event_screen"] + 300 * row["event_randomise"]
    women = plan.screened_out.query("group == 'F'").iloc[0]
    assert women["share"] == pytest.approx((~passes)[start["sex"] == "F"].mean())
    binomial = 1.96 * np.sqrt(row["event_rate"] * (1 - row["event_rate"]) / passes.sum())
    assert (row["event_rate_high"] - row["event_rate_low"]) / 2 == pytest.approx(binomial, rel=0.15)


def test_each_person_counts_once_from_their_first_eligible_visit():
    cohort = among_crowd(
        history("late", "CN", "MCI", "MCI", "dementia", age=[70, 71, 72, 73]),
        history("demented", "dementia", "dementia", age=[70, 71], mmse=[20, 18]),
    )
    people, names = candidates(cohort)
    assert len(set(names)) == len(names) == 61
    assert people.observed.found_at[names.index("late")] == 3
    people, names = candidates(cohort, where="diagnosis == MCI")
    assert (people.observed.found_at[names.index("late")], people.risk[names.index("late")]) == (2, 71 / 200)


def test_a_change_runs_from_a_score_at_the_landmark_and_never_from_an_old_one():
    cohort = among_crowd(
        history("fresh", "CN", "MCI", "MCI", "MCI", years=[0, 1, 2.5, 3.2], mmse=[30, 28, 27, 22], age=70),
        history("stale", "CN", "MCI", "MCI", mmse=[30, None, 22], age=70),
    )
    people, names = candidates(cohort, where="diagnosis == MCI")
    changes = people.changes
    assert changes.change[changes.person == names.index("fresh")].tolist() == [-1, -6]
    assert changes.time[changes.person == names.index("fresh")] == pytest.approx([1.5, 2.2])
    assert names.index("stale") not in changes.person


def test_deaths_compete_with_the_endpoint_and_are_not_taken_for_dropout():
    def rate_and_size(ending, count):
        lost = (
            history(f"lost{n}", "MCI", ending, years=[0, 0.02], age=60 + n % 25, sex="FM"[n % 2]) for n in range(count)
        )
        people, _ = candidates(among_crowd(*lost), years=3)
        row = make_plan(people, TrialDesign(cutoffs=(), resamples=20), {}, smallest_group=10).table.iloc[0]
        return row[["event_rate", "event_randomise", "score_randomise"]].to_numpy(float)

    alone = rate_and_size("dead", 0)
    rate, for_events, for_score = rate_and_size("dead", 60) / alone
    assert (rate, for_score) == pytest.approx((0.5, 2), rel=0.03)
    assert 2 < for_events < 2.5  # Some also die between their onset and the visit that would find it.
    assert rate_and_size("MCI", 60) / alone == pytest.approx([1, 1, 1], rel=0.15)


def test_small_groups_are_withheld(results):
    risk = np.sort(results.predictions.query("model == 'ensemble' and years == 0 and horizon == 3")["risk_dementia"])
    between = (risk[1:] + risk[:-1]) / 2
    plan = plan_trial(results, cutoffs=between[[4, 12, 150, 154, 294]].tolist(), resamples=20)
    assert plan.table["people"].fillna(0).tolist() == [300, 0, 287, 149, 0, 0]
    assert plan.table.drop(columns="cutoff").iloc[[1, 4, 5]].isna().all(axis=None)
    counts = plan.screened_out["share"] * plan.screened_out["people"]
    assert counts.isna().any()
    assert not counts.between(0.5, 9.5).any()
    assert "withheld" in repr(plan)


def test_a_score_that_does_not_worsen_gets_no_size(tmp_path):
    table = crowd(100).assign(mmse=lambda visits: 20 + visits["years"] + visits.index % 3)
    plan = plan_trial(evaluated(table, models=["cox"]), resamples=20)
    assert np.isinf(plan.table["score_randomise"][0])
    assert "does not worsen" in plan.write(tmp_path).read_text()


@pytest.mark.parametrize(
    ("options", "has", "lacks", "reason"),
    [
        ({"task": "conversion", "models": ["cox"]}, "event", "score", "The run follows no score"),
        (
            {"models": ["elastic-net"], "settings": {"trajectory.months": [0, 12, 24]}},
            "score",
            "event",
            "no time to an event",
        ),
        ({"settings": {"forecast.risk": False}}, "score", "event", "no time to an event"),
    ],
)
def test_a_run_gives_what_it_can_and_says_why(options, has, lacks, reason, tmp_path):
    plan = plan_trial(evaluated(crowd(100), **options), resamples=20)
    assert plan.table[f"{has}_randomise"][0] > 0
    assert f"{lacks}_randomise" not in plan.table
    assert reason in " ".join(repr(plan).split())
    assert reason in plan.write(tmp_path).read_text()


def test_a_model_with_no_risk_sizes_the_trial_without_cutoffs(results):
    plan = plan_trial(results, model="carry-forward", resamples=20)
    assert plan.table["cutoff"].tolist() == [0]
    assert plan.table.loc[0, ["event_saving", "score_saving"]].tolist() == pytest.approx([0, 0], abs=1e-9)
    assert "forecasts no risk" in repr(plan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"years": 9}, "Give --years 4 or less"),
        ({"visits": [12, 60]}, "End --visits by month 48"),
        ({"visits": [0.5, 1, 1.5]}, "--visits are in months"),
        ({"visits": [12, 6]}, "increasing order"),
        ({"visits": [6, 12, 18], "years": 2}, "Leave out --years"),
        ({"analysis": "anova"}, "mmrm"),
        ({"cutoffs": [20]}, "such as 0.25 for 25%"),
        ({"slowing": 25}, "such as 0.25 for 25%"),
        ({"hazard_ratio": 1}, "hazard_ratio"),
        ({"hazzard_ratio": 0.7}, 'Did you mean "hazard_ratio"'),
        ({"score": "faq"}, "Choose mmse"),
        ({"model": "ktmnet"}, "Choose from ensemble"),
        ({"where": "age > 200"}, "0 people could be screened"),
    ],
)
def test_bad_options_are_named(results, options, message):
    with pytest.raises(InputError, match=message):
        plan_trial(results, **options)


def test_the_bare_command_prints_the_plan_and_writes_shareable_files(cli, run):
    done = cli("trial", run)
    table = pd.read_csv(run / "trial/trial.csv")
    assert done.code == 0
    assert "Synthetic data" in done.out
    assert f"{table['event_randomise'][0]:,.0f}" in done.out
    pd.testing.assert_frame_equal(table.drop(columns="data"), plan_trial(run).table, atol=1e-6, check_dtype=False)
    ids = set(simulation().cohort.visits["participant"])
    written = [path for path in (run / "trial").rglob("[!.]*") if path.is_file()]
    assert {path.suffix for path in written} == {".html", ".csv", ".svg"}
    for path in written:
        assert "synthetic" in path.read_text().lower()
        assert not ids & set(re.findall(r"(?<![\d.])\d+(?![\d.])", path.read_text()))


def test_another_plan_is_replaced_only_when_asked(cli, run, tmp_path):
    command = ("trial", run, "-o", tmp_path, "--resamples", 20)
    assert cli(*command).code == cli(*command).code == 0
    before = (tmp_path / "trial.csv").read_bytes()
    other = (*command, "--cutoffs", 0, "--where", "age > 0 # <script>")
    refused = cli(*other)
    assert (refused.code, (tmp_path / "trial.csv").read_bytes()) == (2, before)
    assert "--overwrite" in refused.err
    assert cli(*other, "--overwrite").code == 0
    assert not list(tmp_path.glob("figures/*"))
    assert "<script>" not in (tmp_path / "trial.html").read_text()


def test_paquids_ten_year_rate_allows_for_death(real_data):
    results = evaluated(real_data / "cohorts/paquid_deaths.csv", models=["cox"])
    table = plan_trial(results, years=10, resamples=20).table
    assert table["event_rate"][0] == pytest.approx(0.148, abs=0.01)
    assert table["event_randomise"].is_monotonic_decreasing


def test_paquids_sd_moves_smoothly_from_one_cutoff_to_the_next(real_data):
    results = evaluated(real_data / "cohorts/paquid.csv")
    sd = [plan_trial(results, cutoffs=[each / 100], resamples=20).table["score_sd"][1] for each in range(5, 16)]
    assert np.abs(np.diff(np.log(sd))).max() < 0.1
