"""Carrying out fits on the workers, keeping each as it finishes so that a run can resume."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy

from forecog.evaluation import Comparison, Fit, FitResult, run_fits
from forecog.files import write_bytes
from forecog.workers import Progress, Shard, Workers, no_progress, stay_within_grant

_MOST_TOGETHER = 200


class OtherShardsPending(Exception):
    """This shard has done its part, and others have not yet."""

    def __init__(self, done: int, total: int) -> None:
        super().__init__(f"This shard is done, and {done} of {total} fits are. The last shard writes the results.")


@dataclass(frozen=True)
class Runner:
    workers: Workers = field(default_factory=Workers)
    progress: Progress = no_progress
    shard: Shard = field(default_factory=Shard)
    store: Path | None = None
    """A folder that belongs to one input and one set of settings, so that nothing in it can be stale."""

    def __post_init__(self) -> None:
        stay_within_grant(self.workers.count)

    def run(self, comparisons: Sequence[Comparison], activity: str = "Fitting") -> dict[str, FitResult]:
        """Every fit's result by its key."""
        jobs = _jobs(comparisons)
        own_jobs = self.shard.select(jobs)
        done, total = set(self._stored(own_jobs)), sum(map(len, own_jobs))
        self.progress(activity, len(done), total)
        remaining = [job for job in own_jobs if any(fit.key not in done for fit in job)]
        fit_results: dict[str, FitResult] = {}
        for job, results in self.workers.map(run_fits, remaining):
            for fit, fit_result in zip(job, results, strict=True):
                done.add(fit.key)
                if self.store:  # On disk, it leaves its memory to the fits still running.
                    _keep(fit_result, self.store / f"{fit.key}.safetensors")
                else:
                    fit_results[fit.key] = fit_result
            self.progress(activity, len(done), total)
        fit_results |= self._stored(jobs)
        if len(fit_results) < sum(map(len, jobs)):
            raise OtherShardsPending(len(fit_results), sum(map(len, jobs)))
        return fit_results

    def _stored(self, jobs: Sequence[Sequence[Fit]]) -> dict[str, FitResult]:
        fit_results: dict[str, FitResult] = {}
        for fit in (fit for job in jobs for fit in job) if self.store else ():
            try:
                fit_results[fit.key] = safetensors.numpy.load(
                    Path(self.store or "", f"{fit.key}.safetensors").read_bytes()
                )
            except (FileNotFoundError, safetensors.SafetensorError):
                continue
        return fit_results


def _keep(fit_result: FitResult, path: Path) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in fit_result.items()}
    write_bytes(path, safetensors.numpy.save(arrays))


def _jobs(comparisons: Sequence[Comparison]) -> list[tuple[Fit, ...]]:
    """Each fit is a job, except that a family which trains together gets all of a comparison's fits in one job."""
    jobs: dict[object, list[Fit]] = {}
    for comparison in comparisons:
        for recipe in comparison.recipes:
            learner = recipe.learner
            for fit in comparison.fits(recipe):
                jobs.setdefault((comparison, type(learner)) if learner.fits_together() else fit, []).append(fit)
    return [
        tuple(fits[at : at + _MOST_TOGETHER]) for fits in jobs.values() for at in range(0, len(fits), _MOST_TOGETHER)
    ]
