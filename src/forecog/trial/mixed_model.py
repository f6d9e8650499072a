"""A linear mixed model by restricted maximum likelihood (REML), for people who are each seen at their own times.

The covariance of one person's visits is a weighted sum of known kernels. Random intercepts and slopes, a random walk
and the unstructured covariance of an MMRM are all of that kind.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_CELLS_AT_ONCE = 250_000
_MAX_STEPS = 100
_MAX_HALVINGS = 12
_NEGLIGIBLE = 1e-9
_NEARLY = 10.0
"""How near to its maximum the log-likelihood must be for a score test to be trusted."""


@dataclass(frozen=True, eq=False)
class Structure:
    """A family of covariances. Arrays have an entry for each kernel."""

    kernels: Callable[[np.ndarray], np.ndarray]
    """From people by visit times, to people by kernels by visits by visits."""
    start: np.ndarray
    """Weights to start from. They must give a positive definite covariance."""
    signed: np.ndarray
    """Which weights may be negative, as a covariance may and a variance may not."""
    optional: np.ndarray
    """Which kernels are used only if the data call for them, by Schwarz's criterion."""


@dataclass(frozen=True, eq=False)
class MixedModel:
    """The estimates, and how far each person moves them."""

    coefficients: np.ndarray
    coefficient_covariance: np.ndarray
    weights: np.ndarray
    """Of the kernels."""
    selected: np.ndarray
    """Which kernels are in the model. The weight of one that is may still be zero."""
    log_likelihood: float
    people: np.ndarray
    coefficient_influence: np.ndarray
    """With `weight_influence`, how far each of `people` moves the estimates. A resample sums these, with no refit."""
    weight_influence: np.ndarray


def fit_mixed_model(
    person: np.ndarray,
    time: np.ndarray,
    outcome: np.ndarray,
    design: np.ndarray,
    structure: Structure,
    *,
    tolerance: float = 0.01,
) -> MixedModel:
    r"""Fit :math:`y_i \sim N(X_i \beta, \sum_k w_k K_k(t_i))` by Fisher scoring on the restricted likelihood.

    Parameters
    ----------
    person, time, outcome
        An entry for each visit, with each person's visits together.
    design
        Visits by the columns of the mean.
    structure
        The covariance of one person's visits.
    tolerance
        Stop when the log-likelihood is within about this much of its maximum.

    Returns
    -------
    MixedModel
        The estimates, with each person's influence on them.
    """
    batches = _batches(person, time, outcome, design)
    used = ~structure.optional
    fit = _Fit(batches, structure, structure.start)
    for _ in range(_MAX_STEPS):
        scores, information = fit.derivatives()
        gradient = scores.sum(axis=0)
        step, free = _bounded_step(fit.weights, gradient, information, used, structure.signed)
        if gradient @ step < _NEARLY:
            used |= _best_addition(scores, information, free, ~used, structure.signed)
            step, free = _bounded_step(fit.weights, gradient, information, used, structure.signed)
        if gradient @ step < tolerance or not (better := fit.improved(step)):
            break
        fit = better
    return MixedModel(
        coefficients=fit.coefficients,
        coefficient_covariance=fit.coefficient_covariance,
        weights=fit.weights,
        selected=used,
        log_likelihood=fit.log_likelihood,
        people=np.concatenate([batch.people for batch in batches]),
        coefficient_influence=fit.coefficient_scores() @ fit.coefficient_covariance,
        weight_influence=scores @ _inverse(information, free),
    )


def generalised_least_squares(
    person: np.ndarray, time: np.ndarray, outcome: np.ndarray, design: np.ndarray, structure: Structure
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and their covariance, with the kernels' weights held at `structure.start`.

    The parameters are those of `fit_mixed_model`.
    """
    fit = _Fit(_batches(person, time, outcome, design), structure, structure.start)
    return fit.coefficients, fit.coefficient_covariance


class _Batch(NamedTuple):
    """People with the same number of visits, so that their matrices stack."""

    people: np.ndarray
    time: np.ndarray
    outcome: np.ndarray
    design: np.ndarray


def _batches(person: np.ndarray, time: np.ndarray, outcome: np.ndarray, design: np.ndarray) -> list[_Batch]:
    by_count = _rows_by_visit_count(person)
    return [_Batch(person[rows[:, 0]], time[rows], outcome[rows], design[rows]) for rows in by_count]


def _rows_by_visit_count(person: np.ndarray) -> Iterator[np.ndarray]:
    _, first, counts = np.unique(person, return_index=True, return_counts=True)
    for count in np.unique(counts):
        rows = first[counts == count, None] + np.arange(count)
        yield from np.array_split(rows, 1 + rows.size * count // _CELLS_AT_ONCE)


class _Fit:
    """Generalised least squares, given the kernels' weights. Raises `LinAlgError` if they give no covariance.

    With V for the covariance, X for the design, r for the residuals and p for the rank of X, minus twice the restricted
    log-likelihood is ``(n - p) log(2 pi) + log|V| + log|X' V^-1 X| + r' V^-1 r``.
    """

    def __init__(self, batches: list[_Batch], structure: Structure, weights: np.ndarray) -> None:
        self.batches, self.structure, self.weights = batches, structure, weights
        self.precisions = []
        log_determinant, products = 0.0, np.zeros((batches[0].design.shape[-1] + 1,) * 2)
        for batch in batches:
            covariance = np.einsum("k,nkij->nij", weights, structure.kernels(batch.time))
            log_determinant += 2 * np.log(np.linalg.cholesky(covariance).diagonal(0, 1, 2)).sum()
            self.precisions.append(np.linalg.inv(covariance))
            columns = np.dstack([batch.design, batch.outcome])
            products += np.tensordot(columns, self.precisions[-1] @ columns, axes=((0, 1), (0, 1)))

        gram, moments = products[:-1, :-1], products[:-1, -1]
        self.coefficient_covariance = _inverse(gram, gram.diagonal() > 0)
        self.coefficients = self.coefficient_covariance @ moments

        eigenvalues = np.linalg.eigvalsh(gram)
        eigenvalues = eigenvalues[eigenvalues > _NEGLIGIBLE**1.5 * eigenvalues[-1]]
        degrees_of_freedom = sum(batch.outcome.size for batch in batches) - len(eigenvalues)
        squares = products[-1, -1] - moments @ self.coefficients
        deviance = degrees_of_freedom * np.log(2 * np.pi) + log_determinant + np.log(eigenvalues).sum() + squares
        self.log_likelihood = -deviance / 2

    def improved(self, step: np.ndarray) -> _Fit | None:
        """The fit after `step`, halved until the likelihood rises, or None if it never does."""
        for halvings in range(_MAX_HALVINGS):
            try:
                moved = _Fit(self.batches, self.structure, self.weights + step / 2**halvings)
            except np.linalg.LinAlgError:
                continue
            if moved.log_likelihood > self.log_likelihood:
                return moved
        return None

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """Each person's score for each weight, and the weights' expected information.

        With W for a person's precision and C for the coefficients' covariance, their score for the kernel K is
        ``trace(K (W r r' W - W + W X C X' W)) / 2``. The last term is REML's allowance for estimating the mean. The
        information between two kernels is taken as ``trace(W K W K') / 2``.
        """
        scores, information = [], np.zeros((len(self.weights),) * 2)
        for batch, precision, residual in self._whitened():
            kernels, design = self.structure.kernels(batch.time), precision @ batch.design
            reml_term = design @ self.coefficient_covariance @ design.mT
            by_covariance = residual @ residual.mT - precision + reml_term
            scores.append(np.einsum("nkij,nij->nk", kernels, by_covariance) / 2)

            weighted_kernels = precision[:, None] @ kernels
            information += np.tensordot(weighted_kernels, weighted_kernels, axes=((0, 2, 3), (0, 3, 2))) / 2
        return np.concatenate(scores), information

    def coefficient_scores(self) -> np.ndarray:
        """Each person's score for each coefficient."""
        return np.concatenate([(batch.design * residual).sum(axis=1) for batch, _, residual in self._whitened()])

    def _whitened(self) -> Iterator[tuple[_Batch, np.ndarray, np.ndarray]]:
        """Each batch, its precisions, and its residuals times them."""
        for batch, precision in zip(self.batches, self.precisions, strict=True):
            residual = batch.outcome - batch.design @ self.coefficients
            yield batch, precision, precision @ residual[..., None]


def _bounded_step(
    weights: np.ndarray, gradient: np.ndarray, information: np.ndarray, used: np.ndarray, signed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scoring step that takes no variance below zero, and which weights it leaves free of that bound."""
    free = used.copy()
    while True:
        to_zero = np.where(free, 0.0, -weights)
        step = to_zero + _inverse(information, free) @ (gradient - information @ to_zero)
        overshoot = np.where(free & ~signed, -(weights + step) * np.sqrt(information.diagonal()), 0.0)
        if overshoot.max() <= 0:
            return step, free
        free[overshoot.argmax()] = False


def _best_addition(
    scores: np.ndarray, information: np.ndarray, free: np.ndarray, unused: np.ndarray, signed: np.ndarray
) -> np.ndarray:
    """Marks the unused kernel with the largest score test, if that is over Schwarz's log(people).

    The statistic is ``sum(u)^2 / sum(u^2)``, which is robust to heavy tails. Each person's efficient score ``u`` is
    their score for that kernel, less its regression on their scores for the kernels in use.
    """
    projection = _inverse(information, free) @ information
    efficient = scores - scores @ projection
    efficient_information = (information - information @ projection).diagonal()
    distinct = efficient_information > 1e-6 * information.diagonal()

    total = efficient.sum(axis=0)
    possible = unused & distinct & (signed | (total > 0))
    statistic = np.divide(total**2, np.square(efficient).sum(axis=0), out=np.zeros_like(total), where=possible)
    is_largest = np.arange(len(total)) == statistic.argmax()
    return is_largest & (statistic > np.log(len(scores)))


def _inverse(matrix: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Of the rows and columns `among`, with zeros elsewhere. What the data cannot tell apart is shared equally."""
    scale = np.divide(1, np.sqrt(matrix.diagonal()), out=np.zeros(len(matrix)), where=among)
    scales = np.outer(scale, scale)
    return np.linalg.pinv(matrix * scales, _NEGLIGIBLE, hermitian=True) * scales
