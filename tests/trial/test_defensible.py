"""What a plan says about itself: its evidence, its recommendations, and when it refuses."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import forecog
from forecog import InputError, plan_trial
from tests.report.test_browser import _CLIPPED_CELLS as CLIPPED_CELLS
from tests.synthetic import QUICK, crowd


def evaluated(cohort, **options):
    return forecog.cross_validate(cohort, **{"folds": 2, "settings": QUICK, "models": ["cox"], **options})


def said(plan):
    return " ".join(repr(plan).split())


@pytest.fixture(scope="module")
def table():
    """With a hippocampus that loses 2% a year, measured both ways."""
    visits = crowd(400)
    volume = 7 * 0.98 ** visits["years"] * np.random.default_rng(0).lognormal(0, 0.01, len(visits))
    return visits.assign(
        hippocampus=volume, hippocampus_change_pct=100 * volume.groupby(visits["participant"]).pct_change()
    )


@pytest.fixture(scope="module")
def run(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    forecog.write_report(evaluated(table, inputs=["age", "sex", "memory"]), folder)
    return folder


def test_the_first_screen_has_sizes_intervals_evidence_and_what_is_screened_on(cli, run, tmp_path):
    done = cli("trial", run, "--visits", 6, 12, 18, "--allocation", 2, "--size", 600, "--resamples", 50, "-o", tmp_path)
    row = plan_trial(run, visits=[6, 12, 18], allocation=2, size=600, resamples=50).table.iloc[0]
    first_screen = (tmp_path / "trial.html").read_text().partition("<nav")[0].replace("&#39;", "'")
    for text in (first_screen, " ".join(done.out.split())):
        assert "risk that dementia begins within 18 months" in text
        assert "2 treated to 1 control" in text
        assert f"{row['events']:,.0f} events" in text
        assert f"A trial of 600 has {row['score_power']:.0%}" in text
        for kind in ("score", "event"):
            assert "{:,.0f} to {:,.0f}".format(*row[[f"{kind}_randomise_low", f"{kind}_randomise_high"]]) in text


@pytest.mark.parametrize(("kind", "effect"), [("score", "slowing"), ("event", "hazard_ratio")])
def test_size_power_and_the_detectable_effect_agree(run, kind, effect):
    options = {"years": 2, "cutoffs": [], "resamples": 20}
    row = plan_trial(run, size=500, **options).table.iloc[0]
    needed = plan_trial(run, **{effect: row[f"{kind}_detectable"]}, size=500, **options).table.iloc[0]
    assert needed[f"{kind}_randomise"] == pytest.approx(500, abs=2)
    assert needed[f"{kind}_power"] == pytest.approx(0.8, abs=0.001)


def test_a_cutoff_is_recommended_only_at_real_costs_and_on_enough_events(run):
    costs = {"screening_cost": 100, "yearly_cost": 10_000, "resamples": 100}
    assert "screen for a risk of" in said(plan_trial(run, **costs))
    for options, reason in [
        ({"resamples": 20}, "give `--screening-cost` and `--yearly-cost`"),
        ({"resamples": 20, "yearly_cost": 10_000}, "give `--screening-cost` and `--yearly-cost`"),
        (costs | {"where": "age < 64"}, "None rests on 50 events"),
    ]:
        text = said(plan_trial(run, **options))
        assert reason in text
        assert "screen for a risk of" not in text
    assert "for dementia. None clearly lowers the cost" in said(plan_trial(run, **costs | {"screening_cost": 1e6}))


def test_costs_are_not_asked_for_where_none_could_lead_to_a_recommendation(run):
    text = said(plan_trial(run, where="age < 64", resamples=20))
    assert "none would be recommended at any costs" in text
    assert "--screening-cost" not in text


def test_a_plan_says_whether_anyone_dies(run, tmp_path):
    with_deaths = evaluated(forecog.simulate_cohort(240, deaths=True).cohort, inputs=["age", "adas13"])
    for source, dies in ((run, False), (with_deaths, True)):
        plan = plan_trial(source, cutoffs=[], resamples=20)
        page = plan.write(tmp_path, overwrite=True).read_text()
        assert ("The plan assumes no deaths" in said(plan)) == ("assume no deaths" in page) == (not dies)
        assert ("some people die or leave" in page) == ("deaths that the cohort recorded" in page) == dies


def test_events_that_are_estimated_say_so(run):
    """The cohort's visits are yearly, so only a trial that ends at one of them can count its events."""
    assert "events, estimated" in said(plan_trial(run, years=1.5, cutoffs=[], resamples=20))
    assert "estimated" not in said(plan_trial(run, years=2, cutoffs=[], resamples=20))


def test_each_figures_caption_quotes_its_own_table(run, tmp_path):
    plan = plan_trial(run, resamples=20)
    page, table = plan.write(tmp_path).read_text(), plan.table
    for kind in ("score", "event"):
        sizes = table[f"{kind}_randomise"]
        least = table.loc[sizes.idxmin()]
        assert (
            f"at a risk of {100 * least['cutoff']:g}% or more, against {sizes[0]:,.0f} with no cut-off. "
            f"Finding them means screening {least[f'{kind}_screen']:,.0f}."
        ) in page
        assert f"The fewest to randomise are {sizes.min():,.0f} (" in page


def test_a_phone_shows_every_figure_whole(run, chromium, tmp_path):
    page = chromium.new_page(viewport={"width": 360, "height": 600})
    page.goto(plan_trial(run, size=600, screening_cost=1, yearly_cost=1, resamples=20).write(tmp_path).as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate(CLIPPED_CELLS) == ""
    page.close()


@pytest.mark.parametrize(("score", "change"), [("Hippocampus", 7 * (0.98**1.5 - 1)), ("hippocampus_change_pct", -2.98)])
def test_any_measure_will_do_though_the_run_never_forecast_it(run, score, change):
    row = plan_trial(run, visits=[18], score=score, cutoffs=[], resamples=20).table.iloc[0]
    assert row["score_change"] == pytest.approx(change, rel=0.06)
    assert (row["measured"], row["measurements"]) == (400, 1200)
    assert np.isfinite(row["score_randomise"])


def test_people_with_dementia_can_be_enrolled_for_a_score(run):
    plan = plan_trial(run, years=1, where="diagnosis == dementia", resamples=20)
    assert np.isfinite(plan.table["score_randomise"]).all()
    assert "event_randomise" not in plan.table
    assert "past dementia" in said(plan)


def test_a_plan_says_when_it_changes_the_length_and_refuses_a_thin_cohort(table):
    short = table.query("years <= 2").copy()
    short.loc[short["years"].gt(0) & (short.index > 70), "hippocampus"] = np.nan
    results = evaluated(short, inputs=["age", "memory"])
    assert "lasts 2 years, not the usual 3 years. Fewer than 10 people were followed" in said(plan_trial(results))
    assert "not the usual" not in said(plan_trial(results, years=2, resamples=20))
    with pytest.raises(InputError, match=r"too thin.*Fewer than 20 people have Hippocampus"):
        plan_trial(results, score="hippocampus")
    with pytest.raises(InputError, match=r"too thin.*Fewer than 10 people reached dementia"):
        plan_trial(evaluated(crowd(40), task="conversion"), years=1)


def test_a_plan_says_when_it_is_interpolated_too_unsure_or_too_small(run):
    text = said(plan_trial(run, visits=[6], where="age < 68", size=20, cutoffs=[], resamples=200))
    assert "Hardly anyone's MMSE was measured again within 6 months" in text
    assert "do not commit to this" in text
    assert "too small for any effect" in text
    assert "Hardly anyone" not in said(plan_trial(run, visits=[6, 12], cutoffs=[], resamples=20))


def test_a_validation_on_unchecked_people_is_not_called_held_out(tmp_path):
    results = forecog.validate(forecog.fit(crowd(80), model="cox"), crowd(80))
    forecog.write_report(results, tmp_path)
    for source in (results, tmp_path):
        plan = plan_trial(source, cutoffs=[], resamples=20)
        page = plan.write(tmp_path / "plan").read_text()
        assert "never saw them" not in page
        assert "Held-out" not in page
        assert "may have learned from these people" in said(plan)
        assert "Overlap was not checked" in said(plan)
    comparator = plan_trial(results, model="average", cutoffs=[], resamples=20)
    assert "never saw them" in comparator.write(tmp_path / "other").read_text()


def test_a_run_of_format_1_gives_a_plan_with_its_warnings(tmp_path):
    folder = Path(shutil.copytree(Path(__file__).parents[1] / "stored/v1/run", tmp_path / "run"))
    plan = plan_trial(folder, resamples=20)
    assert np.isfinite(plan.table["event_randomise"][0])
    assert "Study phase alone predicts" in said(plan)
    assert "dates dementia at the visit that found it" in said(plan)
    with pytest.raises(InputError, match="evaluate the cohort again"):
        plan_trial(folder, score="cdr_sb")

    provenance = json.loads((folder / "provenance.json").read_text())
    (folder / "provenance.json").write_text(json.dumps(provenance | {"command": "validate"}))
    assert "may have learned from these people" in said(plan_trial(folder, resamples=20))
