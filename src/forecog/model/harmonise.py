"""ComBat (Johnson, Li and Rabinovic 2007), fitted on training people and then applied to anyone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecog.errors import InputError
from forecog.learners import Array
from forecog.tasks import Landmarks, Question

MIN_BATCH_PEOPLE = 10
_ITERATIONS = 30
_INDICATORS = (("sex", "M"), ("diagnosis", "MCI"), ("diagnosis", "dementia"))


def imaging_inputs(question: Question) -> list[str]:
    """The inputs that a scanner can shift. A score is left alone, since its forecasts are on the scanner's scale."""
    imaging = (m for m in question.inputs if m.modality in ("mri", "radiomics") and m.kind != "category")
    return [measure.name for measure in imaging if measure.name not in {score.name for score in question.scores}]


@dataclass(frozen=True, eq=False)
class ComBat:
    """Removes each batch's shift and scale from imaging inputs, keeping what age, sex and diagnosis explain.

    A batch that was small or absent in training is left as it is. A fact that is not an input helps to estimate the
    batches but never enters a person's own adjustment, which would hand it to the learner.
    """

    by: str
    batches: tuple[str, ...]
    measures: tuple[str, ...]
    covariate_means: Array
    effects: Array
    """Covariates by measures."""
    sd: Array
    shift: Array
    """Batches by measures, as is `scale`."""
    scale: Array

    @classmethod
    def fit(cls, landmarks: Landmarks, question: Question, by: str) -> ComBat:
        visits, names = landmarks.visits, imaging_inputs(question)
        if by not in visits or not names:
            lack = f'"{by}" column' if names else "imaging input"
            raise InputError(f"--harmonise {by}: the table has no {lack}. Leave the option out, or add one.")
        # One scan a person, so that repeated scans do not pass for independent evidence.
        scans = visits[visits[names].notna().any(axis=1) & visits[by].notna()].drop_duplicates("participant")
        counts = scans[by].astype("str").value_counts()
        batches = tuple(sorted(counts.index[counts >= MIN_BATCH_PEOPLE]))
        if len(batches) < 2:
            raise InputError(
                f'--harmonise {by} needs two values of "{by}" with at least {MIN_BATCH_PEOPLE} scanned training '
                f"people each, and has {len(batches)}. Harmonise by something coarser."
            )
        scans = scans[scans[by].astype("str").isin(batches)]
        member = scans[by].astype("str").to_numpy()[:, None] == np.array(batches)
        names = [name for name in names if scans[name].count() >= MIN_BATCH_PEOPLE and scans[name].std() > 0]
        means = _facts(scans).mean().fillna(0).to_numpy()
        covariates, values = _covariates(scans, means), scans[names].to_numpy(dtype=float)
        effects, sd = map(np.array, zip(*(_regress(column, covariates, member) for column in values.T), strict=True))
        standard = (values - covariates @ effects.T) / sd
        shift, variance = map(np.array, zip(*(_shrink(standard[rows]) for rows in member.T), strict=True))
        effects[:, 1:] *= np.isin(["age", *(name for name, _ in _INDICATORS)], question.input_names)
        return cls(by, batches, tuple(names), means, effects.T, sd, shift, np.sqrt(variance))

    def apply(self, landmarks: Landmarks) -> Landmarks:
        visits = landmarks.visits
        if self.by not in visits:
            return landmarks
        batch = pd.Index(self.batches).get_indexer(visits[self.by].astype("str"))
        values, expected = (
            visits[list(self.measures)].to_numpy(),
            _covariates(visits, self.covariate_means) @ self.effects,
        )
        adjusted = expected + (values - expected - self.sd * self.shift[batch]) / self.scale[batch]
        adjusted = np.where((batch >= 0)[:, None], adjusted, values)
        return Landmarks(visits.assign(**dict(zip(self.measures, adjusted.T, strict=True))), landmarks.rows)


def _facts(visits: pd.DataFrame) -> pd.DataFrame:
    facts = visits.reindex(columns=["age", "sex", "diagnosis"])
    indicators = (facts[name].eq(value).astype(float).where(facts[name].notna()) for name, value in _INDICATORS)
    return pd.concat([facts["age"], *indicators], axis=1, ignore_index=True)


def _covariates(visits: pd.DataFrame, means: np.ndarray) -> np.ndarray:
    """A constant, then the facts centred, so that one that is unknown or never varied in training has no effect."""
    return np.column_stack([np.ones(len(visits)), np.nan_to_num(_facts(visits).to_numpy(dtype=float) - means)])


def _regress(values: np.ndarray, covariates: np.ndarray, member: np.ndarray) -> tuple[np.ndarray, float]:
    """The covariates' effects within batches, around the grand mean, and the spread that remains."""
    seen = ~np.isnan(values)
    design = np.column_stack([member, covariates[:, 1:]])[seen]
    fitted = np.linalg.lstsq(design, values[seen])[0]
    levels, slopes = np.split(fitted, [member.shape[1]])
    return np.append(member[seen].mean(axis=0) @ levels, slopes), float((values[seen] - design @ fitted).std()) or 1.0


def _shrink(standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One batch's mean and variance for each measure, drawn towards those of its other measures by empirical Bayes."""
    shift, variance = np.zeros(standard.shape[1]), np.ones(standard.shape[1])
    usable = (~np.isnan(standard)).sum(axis=0) >= MIN_BATCH_PEOPLE
    standard = standard[:, usable]
    count = (~np.isnan(standard)).sum(axis=0)
    means, spreads = np.nanmean(standard, axis=0), np.nanvar(standard, axis=0, ddof=1)
    mean, spread = means, spreads
    if usable.sum() > 2 and spreads.var() > 0:
        prior_variance = means.var(ddof=1)
        shape = 2 + spreads.mean() ** 2 / spreads.var(ddof=1)
        rate = spreads.mean() * (shape - 1)
        for _ in range(_ITERATIONS):
            mean = (count * prior_variance * means + spread * means.mean()) / (count * prior_variance + spread)
            spread = (rate + np.nansum((standard - mean) ** 2, axis=0) / 2) / (count / 2 + shape - 1)
    shift[usable], variance[usable] = mean, np.where(spread > 0, spread, 1)
    return shift, variance
