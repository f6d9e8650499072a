"""What a paper is: its experiments, its figures, and how its protocol departs from a plain comparison."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forecog.model import Recipe
from forecog.study.settings import Study


class Reported(NamedTuple):
    """One of the authors' figures."""

    model: str
    metric: str
    value: float
    sd: float | None = None
    """Over folds."""
    horizon: float | None = None
    subgroup: str = ""


@dataclass(frozen=True)
class Paper:
    name: str
    """Also the name of its model."""
    title: str
    citation: str
    published: Sequence[Reported]
    experiments: Mapping[str, tuple[str, ...]]
    """Each of its tables and figures that compares models, by title. The headline comparison comes first."""
    recipe: Callable[[Study, str], Recipe] = Study.recipe
    """The recipe behind a label in `experiments`."""
    needs: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Models that are pointless if another cannot run: that other, and the reason to give."""
    authors_start: tuple[str, ...] = ()
    """The models that train from the authors' initialisation, where forecog's own differs. The full one is first."""
    grid: Sequence[Mapping[str, Any]] = ()
    """The settings that it searched, on `grid_share` of the people."""
    grid_share: float = 0.0
    other_scores: Mapping[str, str] = field(default_factory=dict)
    """The measures that it also forecast, by their labels."""
