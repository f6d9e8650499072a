"""What was seen of each person after each visit: when free of the endpoint, when with it, and when alive."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort import Cohort
from forecog.cohort.arrays import DAYS_A_YEAR
from forecog.errors import InputError
from forecog.stats import headcount
from forecog.tasks.endpoints import Endpoint, find_endpoint
from forecog.tasks.examples import Event
from forecog.tasks.observation import Observation, numbered, only_brackets_onset, visit_totals
from forecog.tasks.settings import TaskSettings

MAX_PAIRS = 50_000_000
_FEW_UNCHANGED = 0.05
_FEWEST_JUDGED = 20
_TIMES = ["free_until", "found_at", "seen_until", "alive_until"]


def follow_up(cohort: Cohort, settings: TaskSettings) -> pd.DataFrame:
    """For each visit, `Examples.time` and `event` and the columns of `Examples.sightings`.

    The time is NaN if the visit is not at risk, or if nothing is known of what followed.
    """
    visits, is_visit = numbered(cohort.visits), cohort.is_visit
    endpoint, observation = find_endpoint(settings.endpoint), Observation.of(visits, settings)
    if endpoint.diagnoses:
        scores = [name for name, measure in cohort.measures.items() if measure.score]
        _require_unchanged_diagnoses(visits, is_visit, cohort.visits[scores].notna().any(axis=1))
    findings = _findings_since_each if endpoint.changes else _findings
    seen = findings(visits, endpoint, settings.confirmed).join(_vital_status(visits, is_visit))
    seen[_TIMES] = seen[_TIMES].sub(visits["origin"], axis=0).clip(lower=0)

    seen["closes_at"] = (visits["date"].max() - visits["date"]).dt.days / DAYS_A_YEAR
    if observation is Observation.EXACT:
        # With no visits to miss, word of someone's life says as much as word of their death.
        traced = (seen["alive_until"] > seen["seen_until"]) & np.isinf(seen["found_at"])
        seen["free_until"] = seen["free_until"].mask(traced, seen["alive_until"])

    found, own = np.isfinite(seen["found_at"]), seen.pop("own")
    is_endpoint, is_other = found & own.eq(1), found & own.eq(0)
    midway = (seen["free_until"] + seen["found_at"]) / 2
    dated = midway if observation is Observation.MIDWAY else seen["found_at"]
    time = dated.where(found, seen["alive_until"].where(seen["died"], seen["free_until"]))
    event = np.select([is_endpoint, is_other | (seen["died"] & ~found)], [Event.ENDPOINT, Event.COMPETING])

    # Another illness, or one of unknown kind, ends the time at risk about midway between the two visits.
    ended = found & ~is_endpoint
    for column in ("free_until", "seen_until", "alive_until"):
        seen[column] = seen[column].mask(ended, midway)
    seen["found_at"] = seen["found_at"].mask(ended, np.inf)
    seen["died"] = seen["died"].mask(ended, is_other)

    known_alive = (seen["alive_until"] > 0) & ~found & observation.between_visits & seen["died"].any()
    if observation is Observation.SYMPTOM_DRIVEN:
        seen = seen.join(visit_totals(visits, endpoint))
        known_alive = ~found  # Onset would have brought them in, so even never coming back says something.
    followed = endpoint.at_risk(visits) & ((time > 0) | known_alive)
    if observation.between_visits:
        # At a visit that did not look for the endpoint, it may have begun already.
        followed &= endpoint.assessed(visits) & ~only_brackets_onset(visits, endpoint)
    at_risk = endpoint.at_risk(visits) & is_visit
    eligible, kept = (headcount(visits["participant"].to_numpy()[rows]) for rows in (at_risk, followed & is_visit))
    seen["unfollowed"] = eligible / max(kept, 1) - 1
    return seen.assign(time=time.where(followed), event=np.where(followed, event, Event.CENSORED).astype(np.int8))


def _require_unchanged_diagnoses(visits: pd.DataFrame, is_visit: pd.Series, is_tested: pd.Series) -> None:
    """If only changes are written down, those who stay well have no follow-up, and every risk would be near one."""
    rows = visits[visits["diagnosis"].notna() & is_visit]
    person, diagnosis = rows["participant"], rows["diagnosis"]
    before = diagnosis.groupby(person, sort=False).shift()
    is_last_word = diagnosis.eq("nondemented") & ~is_tested[rows.index]
    unchanged = (diagnosis.eq(before) | is_last_word)[before.notna() & before.ne("dementia")]
    if len(unchanged) < _FEWEST_JUDGED or unchanged.mean() >= _FEW_UNCHANGED:
        return
    # With no visit in between, word of a person's life or death is their follow-up.
    attended = is_visit.groupby(visits["participant"], sort=False)
    traced = (attended.transform("sum").eq(1) & ~attended.transform("all"))[rows.index]
    free = ~person.duplicated() & diagnosis.ne("dementia")
    never_again = (free & ~person.duplicated(keep=False) & ~traced).sum()
    if never_again > free.sum() / 5:
        raise InputError(
            f"A later diagnosis is given only when it changes, and {never_again:,} people have none, so the risk "
            "would be learned from those who got worse. If a blank means no change, put `carry_forward = true` in a "
            "--columns map. With a row a person, give the end of follow-up of those with no event."
        )


def visit_pairs(visits: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The positions of every pair of a visit and a later one of the same person, in that order."""
    ahead = visits.groupby("participant", sort=False).cumcount(ascending=False).to_numpy()
    if ahead.sum() > MAX_PAIRS:
        raise InputError(
            f"The table has over {MAX_PAIRS:,} pairs of a visit and a later one, and one participant has "
            f"{ahead.max() + 1:,} visits. Check that the IDs tell people apart, or keep fewer visits."
        )
    earlier = np.repeat(np.arange(len(visits)), ahead)
    return earlier, earlier + 1 + np.arange(len(earlier)) - np.repeat(np.cumsum(ahead) - ahead, ahead)


def _findings_since_each(visits: pd.DataFrame, endpoint: Endpoint, confirmed: bool) -> pd.DataFrame:
    """For an endpoint that is a change, each visit begins a course of its own, as if it were another person's."""
    own = np.arange(len(visits))
    landmarks, later = (np.append(own, each) for each in visit_pairs(visits))
    order = np.argsort(landmarks, kind="stable")
    courses = endpoint.since(visits, landmarks[order], later[order])
    findings = _findings(courses, endpoint, confirmed)
    return findings[~courses["participant"].duplicated()].set_axis(visits.index)


def _findings(visits: pd.DataFrame, endpoint: Endpoint, confirmed: bool) -> pd.DataFrame:
    """For each visit, on the person's own clock, when the endpoint was last absent and first found."""
    rows = visits[endpoint.assessed(visits)]
    person, reached = rows["participant"], endpoint.reached(rows)
    following = reached.astype("boolean").groupby(person, sort=False).shift(-1)
    contradicted = reached & ~following.fillna(True).astype(bool) & confirmed
    counted = reached & ~contradicted
    before = ~counted.groupby(person, sort=False).cummax()

    first = pd.DataFrame({"found_at": rows["years"], "own": endpoint.is_own(rows).astype(float)})
    first["unconfirmed"] = following.isna() & confirmed
    findings = first[counted].set_axis(person[counted])
    findings = findings[~findings.index.duplicated()].reindex(person.unique())
    findings["free_until"] = rows["years"][before].groupby(person[before]).max()
    findings["contradicted"] = (contradicted & before).groupby(person).sum()
    findings = findings.reindex(visits["participant"]).set_axis(visits.index)
    findings = findings.fillna({"found_at": np.inf, "free_until": 0.0, "contradicted": 0})
    return findings.assign(unconfirmed=findings["unconfirmed"].eq(True))


def _vital_status(visits: pd.DataFrame, is_visit: pd.Series) -> pd.DataFrame:
    """For each visit, on the person's own clock, their last visit and the gap before it, and the last word of them."""
    people = pd.DataFrame(
        {"years": visits["years"], "attended": visits["years"].where(is_visit), "dead": visits["diagnosis"].eq("dead")}
    ).groupby(visits["participant"], sort=False)
    return pd.DataFrame(
        {
            "seen_until": people["attended"].transform("max"),
            "last_gap": people["attended"].diff().groupby(visits["participant"], sort=False).transform("last"),
            "alive_until": people["years"].transform("max"),
            "died": people["dead"].transform("any"),
        }
    )
