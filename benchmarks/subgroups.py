"""How often a subgroup is flagged, and how near the figures at a threshold come, in synthetic studies of known risk.

python -m benchmarks.subgroups [STUDIES]
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.timing import print_table
from tests.evaluation.forecasts import cross_validated
from tests.evaluation.groups import estimated_and_true_shares, examples_with_groups, subgroup_tests, wrong_in_the_north
from tests.evaluation.known_truth import Study, as_held_out

STUDY = Study(gap=2.0, old_leave=0.08)
"""Visits every two years, with deaths, and older people likelier to leave."""


def flags(people: int, fault: float | str, studies: int) -> list[str]:
    flagged = in_the_north = 0
    for seed in range(studies):
        examples = examples_with_groups(STUDY, people, seed)
        if fault == "cox":
            held_out = cross_validated(examples, ["cox"], folds=3)
        else:
            held_out = as_held_out(examples, model=wrong_in_the_north(STUDY, examples, fault))
        named = set(subgroup_tests(held_out).query("flagged")["subgroup"])
        flagged += bool(named)
        in_the_north += "clinic=north" in named
    risks = {1: "true", "cox": "of a fitted cox", "shuffled": "shuffled in a quarter"}
    return [f"{people:,}", risks.get(fault, f"odds x{fault} in a quarter"), *map(str, (studies, flagged, in_the_north))]


def thresholds(studies: int) -> Iterator[list[str]]:
    tables, truths = zip(*(estimated_and_true_shares(STUDY, 1000, seed) for seed in range(studies)), strict=True)
    found = pd.DataFrame([table.iloc[0] for table in tables])
    for name, truth in pd.DataFrame(list(truths)).mean().items():
        covered = np.mean((found[f"{name}_low"] <= truth) & (truth <= found[f"{name}_high"]))
        yield [str(name), f"{truth:.3f}", f"{found[name].mean():.3f}", f"{covered:.0%}"]


def main(studies: int = 100) -> None:
    designs = [(400, 1, studies), (2000, 1, studies), (1000, "cox", studies // 2)]
    designs += [(2000, fault, studies // 5) for fault in (2, "shuffled")]
    print_table(["people", "risks", "studies", "any flag", "that quarter flagged"], (flags(*each) for each in designs))
    print_table(["at 10% by 5 years", "truth", "mean estimate", "95% intervals that held it"], thresholds(studies))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
