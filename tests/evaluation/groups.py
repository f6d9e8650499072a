"""Synthetic studies with known risks, in which one group may be served badly, and the truth about their thresholds."""

from dataclasses import replace

import numpy as np

from forecog import read_cohort
from forecog.evaluation.subgroups import assess_subgroups, subgroup_variables
from forecog.evaluation.targets import Risk
from forecog.evaluation.thresholds import assess_thresholds
from forecog.stats import Bootstrap
from forecog.tasks import TaskSettings, build_examples
from tests.evaluation.known_truth import as_held_out

RULES = TaskSettings.parse({"inputs": ["age", "sex", "marker"], "forecast": {"scores": []}})


def examples_with_groups(study, people, seed):
    """A quarter of the people are in the `clinic` "north", and each is in one of six `region`s. Neither matters."""
    table = study.table(people, seed)
    table["clinic"] = np.where(table["participant"] % 4, "south", "north")
    table["region"] = "r" + (table["participant"] // 4 % 6).astype(str)
    return build_examples(read_cohort(table), RULES)


def wrong_in_the_north(study, examples, fault):
    """The true risks, but in the north their odds are multiplied by `fault`, or with "shuffled" they are others'."""
    truth = study.true_forecast(examples)
    north = np.flatnonzero(examples.landmarks.known["clinic"] == "north")
    risk = truth.risk.copy()
    if fault == "shuffled":
        risk[north] = risk[np.random.default_rng(0).permutation(north)]
    else:
        risk[north] = fault * risk[north] / (1 + (fault - 1) * risk[north])
    return replace(truth, risk=risk, competing_risk=np.minimum(truth.competing_risk, 1 - risk))


def subgroup_tests(held_out, resamples=1000):
    variables = subgroup_variables(held_out.examples, ["clinic", "region"])
    bootstrap = Bootstrap(held_out.examples.people, resamples, seed=0)
    return assess_subgroups([Risk.of(held_out)], list(held_out.forecasts), variables, bootstrap).tests


def estimated_and_true_shares(study, people, seed, years=5.0, thresholds=(0.1, 0.25), resamples=1000):
    """The table of thresholds for the true risks, and what those same risks imply that its first row should be."""
    examples = build_examples(read_cohort(study.table(people, seed)), RULES)
    target = Risk.of(replace(as_held_out(examples, truth=study.true_forecast(examples)), horizons=(years,)))
    table = assess_thresholds(target, "truth", thresholds, Bootstrap(examples.people, resamples, seed=0))
    risk = target.risk("truth", years)
    above = risk >= thresholds[0]
    truth = {
        "share_above": above.mean(),
        "sensitivity": risk[above].sum() / risk.sum(),
        "specificity": (1 - risk[~above]).sum() / (1 - risk).sum(),
        "ppv": risk[above].mean(),
        "npv": 1 - risk[~above].mean(),
        "share_between": (above & (risk < thresholds[1])).mean(),
    }
    return table, truth
