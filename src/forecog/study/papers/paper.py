"""What a paper is: its experiments, its figures, and how its protocol departs from a plain comparison."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from forecog.model import Recipe
from forecog.study.settings import Study


@dataclass(frozen=True)
class Paper:
    name: str
    """Also the name of its model."""
    title: str
    citation: str
    published: Sequence[tuple[str, str, float, float | None]]
    """The authors' figures: the model, the metric, its value, and any horizon in years."""
    experiments: Mapping[str, tuple[str, ...]]
    """Each of its tables and figures that compares models, by title. The headline comparison comes first."""
    recipe: Callable[[Study, str], Recipe] = Study.recipe
    """The recipe behind a label in `experiments`."""
    needs: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Models that are pointless if another cannot run: that other, and the reason to give."""
    grid: Sequence[Mapping[str, Any]] = ()
    """The settings that it searched, on `grid_share` of the people."""
    grid_share: float = 0.0
    other_scores: Mapping[str, str] = field(default_factory=dict)
    """The measures that it also forecast, by their labels."""
