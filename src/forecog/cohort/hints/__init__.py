"""Hints: what the names and values of columns suggest, where no map, study or documented name says.

A hint is applied only where the data confirm it, and is then named. If a wrong guess could change an outcome or a
time, it is a question instead. A measure that is in doubt stays an input under its own name.
"""

from __future__ import annotations

from forecog.cohort.findings import printable, some
from forecog.cohort.hints.diagnosis import find_diagnosis, find_other_diagnoses
from forecog.cohort.hints.leftovers import sort_leftovers
from forecog.cohort.hints.measures import doubt_allele_counts, find_measures, set_aside_namesakes
from forecog.cohort.hints.outcomes import find_outcomes
from forecog.cohort.hints.times import find_month_of_death, find_times
from forecog.cohort.hints.witnesses import find_deaths_among_scores, find_witnesses
from forecog.cohort.observations import OUTCOME_ROLES
from forecog.cohort.roles import Roles


def complete_map(roles: Roles) -> None:
    """Give every free column a role, a reason for being unread, or a question."""
    if roles.layout.is_general:
        set_aside_namesakes(roles)
        find_measures(roles)
        doubt_allele_counts(roles)
        find_diagnosis(roles)
        find_times(roles)
        find_other_diagnoses(roles)
        find_deaths_among_scores(roles)
        if roles.free or any(role in roles for role in ("visit", *OUTCOME_ROLES)):
            find_outcomes(roles)
            find_month_of_death(roles)
    if not roles.layout.holds_samples:
        find_witnesses(roles)
    sort_leftovers(roles)
    if roles.found:
        roles.findings.notes.append(printable(f"Going by their names and values, read {some(roles.found, 30)}."))
