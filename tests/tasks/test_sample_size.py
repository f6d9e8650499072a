import json
from pathlib import Path

import pytest

import forecog
from forecog.tasks import SampleSize, TaskSettings, build_examples, task_support
from forecog.tasks.sample_size import riley_sample_size
from tests.synthetic import crowd

FROZEN = json.loads((Path(__file__).parents[1] / "oracles" / "sample_size.json").read_text())


@pytest.mark.parametrize("case", FROZEN["cases"])
def test_the_sample_size_is_pmsampsizes(case):
    *asked, people = case
    assert riley_sample_size(*asked) == people


def test_twenty_parameters_and_an_r_squared_of_a_tenth_need_about_1698():
    assert riley_sample_size(20, 0.1, event_share=0.3) == pytest.approx(1698, abs=1)


def test_a_category_costs_one_parameter_fewer_than_its_levels_and_a_constant_none():
    table = crowd(120).assign(constant=1.0)
    settings = TaskSettings(task="conversion", inputs=("age", "sex", "site", "constant"))
    size = SampleSize.of(build_examples(forecog.read_cohort(table), settings))
    converters = table.loc[table["diagnosis"] == "dementia", "participant"].nunique()
    assert size == SampleSize(people=120, events=converters, parameters=1 + 1 + 2)
    assert size.people_needed(0.3) < size.people_needed()


def test_check_says_how_many_are_needed_beside_how_many_there_are():
    cohort = forecog.read_cohort(crowd(120))
    size, support = SampleSize.of(build_examples(cohort, TaskSettings())), task_support(cohort)
    assert f"about {size.people_needed():,} people and {size.events_needed():,} events" in support["forecast"]
    assert f"There are 120 and {size.events}." in support["forecast"]
    assert "Riley" not in support["trajectory"]
