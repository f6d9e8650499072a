"""Test scores and diagnoses, which are noisy views of severity."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

# The severities at which a test's typical scores are given: from well, through MCI (0 to 1), to severe dementia.
SEVERITIES = (-2.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.5, 5.0)


@dataclass(frozen=True)
class CognitiveTest:
    """A test, whose score is read off its curve at a severity that the person and the day both shift."""

    typical: tuple[float, ...]
    """The score at each of `SEVERITIES`."""
    trait: str
    """The lasting trait that makes a person do better or worse than others of the same severity."""
    trait_weight: float
    noise: float
    """The SD of the error in one score."""
    low: float
    high: float
    step: float = 1.0

    def give(self, rows: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
        """Draw a score for each row."""
        severity = rows["severity"] + self.trait_weight * rows[self.trait] - 0.02 * (rows["education"] - 16)
        on_the_day = rng.normal(severity, 0.13)
        score = rng.normal(np.interp(on_the_day, SEVERITIES, self.typical), self.noise)
        steps = np.round(score.clip(self.low, self.high) / self.step)
        return (steps * self.step).round(5)


TESTS = {
    "CDRSB": CognitiveTest((0, 0, 0.5, 1.25, 2.4, 4.2, 8.2, 17), "function", 0.2, 0.3, 0, 18, 0.5),
    "FAQ": CognitiveTest((0, 0, 0.4, 2.4, 8, 14.5, 23, 30), "function", 0.35, 0.9, 0, 30),
    "MMSE": CognitiveTest((30, 29.5, 29.2, 28.3, 25.9, 22.7, 17.8, 4), "memory", 0.17, 1.3, 0, 30),
    "MOCA": CognitiveTest((29, 26, 24.8, 23.2, 20, 16, 11, 2), "speed", 0.2, 1.8, 0, 30),
    "ADAS11": CognitiveTest((2, 5.8, 7.6, 10, 15, 21, 31, 60), "memory", 0.25, 2.2, 0, 70, 1 / 3),
    "ADASQ4": CognitiveTest((0, 2.7, 4, 5.6, 7.7, 9, 9.8, 10), "memory", 0.45, 1.1, 0, 10),
    "RAVLT_immediate": CognitiveTest((62, 45, 39.5, 33.5, 26, 21, 14, 2), "memory", 0.5, 5.0, 0, 75),
    "RAVLT_learning": CognitiveTest((9, 6, 5, 4, 2.5, 1.6, 0.9, 0), "memory", 0.45, 1.8, -15, 15),
    "RAVLT_perc_forgetting": CognitiveTest((0, 33, 46, 62, 84, 97, 105, 110), "memory", 0.6, 17, -100, 100),
    "LDELTOTAL": CognitiveTest((19, 13, 9.0, 5.4, 2.4, 0.7, -0.5, -2), "memory", 0.3, 1.8, 0, 25),
    "DIGITSCOR": CognitiveTest((60, 46, 42, 37, 31, 25, 15, 0), "speed", 0.7, 4.0, 0, 93),
    "TRABSCOR": CognitiveTest((45, 78, 92, 112, 160, 215, 290, 340), "speed", 0.55, 16, 25, 300),
}
# Everyday Cognition, as rated by the participant and by their study partner: each domain's share of the typical rise.
ECOG_RATERS = {
    "Pt": CognitiveTest((1, 1.35, 1.65, 1.8, 1.9, 1.95, 2.0, 2.1), "complaint", 0.8, 0.25, 1, 4, 0.01),
    "SP": CognitiveTest((1, 1.15, 1.4, 1.7, 2.3, 2.9, 3.5, 4.0), "function", 0.35, 0.15, 1, 4, 0.01),
}
ECOG_DOMAINS = {"Mem": 1.55, "Lang": 1.0, "Visspat": 0.65, "Plan": 0.75, "Organ": 0.9, "Divatt": 1.2}
ECOG = tuple(f"Ecog{rater}{domain}" for rater in ECOG_RATERS for domain in (*ECOG_DOMAINS, "Total"))
# The mean and SD of the unimpaired, from which the mPACC composites count. A negative SD marks a score that rises.
NORMS = {"ADASQ4": (2.8, -1.7), "LDELTOTAL": (13, 3.3), "MMSE": (29.1, 1.1), "DIGITSCOR": (46, 10)}
LOG_TRAILS_NORM = (4.35, -0.4)


def screen(people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Add `recall` (Logical Memory, delayed) and the enrolment `label`, which splits MCI by recall and education."""
    schooling = np.digitize(people["education"], [8, 16])
    late_up_to, early_up_to = np.array([2, 4, 8])[schooling], np.array([6, 9, 11])[schooling]
    well, mci = people["group"] == "CN", people["group"] == "MCI"
    recall = TESTS["LDELTOTAL"].give(people, rng)
    recall = recall.clip(np.where(well, late_up_to + 1, 0), np.select([well, mci], [25, early_up_to], late_up_to))
    label = np.select([well, mci & (recall > late_up_to), mci], ["CN", "EMCI", "LMCI"], "AD")
    return people.assign(recall=recall, label=label)


def diagnose(visits: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Draw the diagnosis at each visit that makes one.

    The first such visit after onset always finds dementia. Near either threshold, a later one may revert.
    """
    impression = rng.normal(visits["severity"], 0.14)
    found = visits["assessed"] & (visits["years"] >= visits["onset_years"])
    reverts = (found.groupby(visits["person"]).cumsum() > 1) & (impression < 0.95)
    stage = np.select([found & ~reverts, impression >= 0], [2, 1], 0)
    diagnosis = pd.Series(["CN", "MCI", "Dementia"]).iloc[stage].reset_index(drop=True)
    return diagnosis.where(visits["month"] > 0, visits["group"]).where(visits["assessed"])


def give_tests(visits: pd.DataFrame, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Every score at every visit, whether or not the study records it."""
    scores = {name: test.give(visits, rng) for name, test in TESTS.items()}
    scores |= _entry_criteria(scores, visits)
    cancellation = rng.binomial(5, np.interp(visits["severity"], [-1, 1, 4], [0.05, 0.25, 0.9]))
    scores["ADAS11"] = scores["ADAS11"].round(2)
    scores["ADAS13"] = (scores["ADAS11"] + scores["ADASQ4"] + cancellation).round(2)
    return scores | _word_list(scores) | _everyday_cognition(visits, rng)


def composites(scores: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The mPACC scores. Each is prorated over those of its four parts that were recorded, if at least two were."""
    z = {name: (scores[name] - mean) / sd for name, (mean, sd) in NORMS.items()}
    digits = z.pop("DIGITSCOR")
    trails = (np.log(scores["TRABSCOR"]) - LOG_TRAILS_NORM[0]) / LOG_TRAILS_NORM[1]
    parts = {"mPACCdigit": pd.DataFrame(z | {"speed": digits}), "mPACCtrailsB": pd.DataFrame(z | {"speed": trails})}
    return {
        name: (4 * part.mean(axis=1)).where(part.count(axis=1) >= 2).round(4).to_numpy() for name, part in parts.items()
    }


def _entry_criteria(scores: dict[str, np.ndarray], visits: pd.DataFrame) -> dict[str, np.ndarray]:
    """The scores that decide admission, brought at baseline within the limits of the person's group."""
    baseline = (visits["month"] == 0).to_numpy()
    well, demented = visits["group"] == "CN", visits["group"] == "Dementia"
    admitted = {
        "LDELTOTAL": visits["recall"],
        "MMSE": scores["MMSE"].clip(np.where(demented, 20, 24), np.where(demented, 26, 30)),
        "CDRSB": np.where(well, np.where(scores["CDRSB"] > 0.5, 0.5, 0), scores["CDRSB"].clip(0.5)),
    }
    return {name: np.where(baseline, score, scores[name]) for name, score in admitted.items()}


def _word_list(scores: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """RAVLT's scores made to agree with one count of words at the fifth trial."""
    fifth = np.round(scores["RAVLT_immediate"] / 5 + 0.4 * scores["RAVLT_learning"]).clip(1, 15)
    forgotten = np.round(fifth * scores["RAVLT_perc_forgetting"] / 100).clip(fifth - 15)
    return {
        "RAVLT_immediate": np.maximum(scores["RAVLT_immediate"], fifth),
        "RAVLT_learning": scores["RAVLT_learning"].clip(fifth - 15, fifth),
        "RAVLT_forgetting": forgotten,
        "RAVLT_perc_forgetting": (100 * forgotten / fifth).round(4),
    }


def _everyday_cognition(visits: pd.DataFrame, rng: np.random.Generator) -> dict[str, np.ndarray]:
    ratings: dict[str, np.ndarray] = {}
    for rater, test in ECOG_RATERS.items():
        rise = test.give(visits, rng) - 1
        domains = {name: rng.normal(1 + share * rise, 0.12 + 0.2 * rise) for name, share in ECOG_DOMAINS.items()}
        domains = {name: (rating.clip(1, 4) * 8).round() / 8 for name, rating in domains.items()}
        domains["Total"] = np.mean(list(domains.values()), axis=0).round(5)
        ratings |= {f"Ecog{rater}{name}": rating for name, rating in domains.items()}
    return ratings
