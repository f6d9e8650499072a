"""One small run of each kind, made with the quick models and rendered once."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.evaluation import assess
from forecog.report import Published
from tests.report.reading import MARKUP, Report
from tests.synthetic import QUICK, crowd, simulation

FEW_INPUTS = ["age", "sex", "education", "apoe4", "faq", "ravlt_immediate", "hippocampus", "av45"]


@cache
def results(task):
    settings = {**QUICK, "sensitivity": task == "conversion"}
    if task == "forecast":
        cohort, models = forecog.simulate_cohort(240, deaths=True).cohort, ["ensemble"]
        settings["forecast.scores"] = ["mmse", "ventricles"]
    else:
        cohort, models = simulation(600).cohort, ["cox" if task == "conversion" else "elastic-net", "logistic"]
    return forecog.cross_validate(cohort, task=task, models=models, inputs=FEW_INPUTS, folds=3, settings=settings)


def external():
    model = forecog.fit(crowd(120), task="conversion", model="cox")
    older = crowd(150, seed=1).drop(columns="memory").eval("age = age + 10")
    return forecog.validate(model, older).content


def paper():
    """Cox's forecasts stand in for a paper's model, and the same in reverse order for an ablation that is useless."""
    run = results("conversion")
    known = run.held_out.forecasts
    useless = [known["cox"][0].take(np.arange(len(run.held_out.examples))[::-1])]
    held_out = replace(run.held_out, forecasts={"span-aed": known["cox"], "ra-aed": useless, **known})
    figures = [("span-aed", "c_index", 0.846), ("ra-aed", "c_index", 0.8)]
    published = pd.DataFrame(figures, columns=["model", "metric", "value"])
    published = published.assign(low=np.nan, high=np.nan, protocol="published", subgroup=None, horizon=np.nan)
    experiments = {"Table 4: encoders": ("span-aed", "ra-aed", "cox", "mlp-aed"), "Radiomics": ("span-gm", "span-wm")}
    search = {"candidate": ["beta = 10", "beta = 20"], "error": [0.5, 0.25], "chosen": [0, 1]}
    return replace(
        run.content,
        models=dict.fromkeys(held_out.forecasts, "a model"),
        assessment=assess(held_out, seed=0, resamples=40),
        other_protocols={"as-published": assess(held_out, seed=1, resamples=40, full=False)},
        other_scores={"ravlt": results("trajectory").content.assessment},
        tuning=pd.DataFrame({"protocol": "as-published", "model": "span-aed", **search}),
        skipped={"mlp-aed": "It was too slow.", "span-gm": "There are no scans.", "span-wm": "There are no scans."},
        paper=Published("span-aed", "SPAN-AED", "Ho, Jeong and Kim, 2023", published, False, experiments),
    )


def marked_up_table():
    """A user's column names and categories that a browser, matplotlib or a spreadsheet might take for code."""
    table = crowd(120).rename(columns={"memory": MARKUP})
    table["=1+1"] = np.where(table["sex"] == "F", "</td><b>bold</b>", "$\\nonsense$ 記憶")
    table["phase"] = table["site"].map({"S0": "<i>one</i>", "S1": "=two", "S2": "a & b"})
    person = table.groupby("participant").ngroup()
    return table.assign(smoker=(person % 3 == 0) * 1, hiv=(person < 2) * 1, falls=person.where(person < 4, 0))


def marked_up():
    options = {"task": "conversion", "models": ["cox"], "folds": 3, "settings": QUICK}
    return forecog.cross_validate(marked_up_table(), **options).content


@cache
def report(kind):
    makers = {"external": external, "paper": paper, "marked up": marked_up}
    return Report(makers[kind]() if kind in makers else results(kind).content)


@pytest.fixture(scope="session")
def report_of():
    return report


@pytest.fixture(params=["forecast", "conversion", "trajectory", "external", "paper"])
def any_report(request):
    return report(request.param)
