"""What a task is: its rules, its usual models, and its words."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from forecog.cohort import Cohort
from forecog.tasks.examples import Examples
from forecog.tasks.question import Question
from forecog.tasks.settings import TaskSettings


@dataclass(frozen=True)
class Task:
    name: str
    """Also the name of its group of settings."""
    build: Callable[[Cohort, TaskSettings, Question | None], Examples]
    """Poses the question, unless a fitted model's is given, and finds the landmarks and their outcomes."""
    aim: Callable[[Question], str]
    """What is forecast, in words that follow "Forecasting"."""
    own_model: str
    simple_models: tuple[str, ...]
    """The rules that a model has to beat, which every report shows."""
    paper_models: tuple[str, ...] = ()
    """Its paper's comparators, which join in when no model is named."""
    folds: int = 5
    baseline_only: bool = True
    """Otherwise every visit may be a landmark."""
    has_endpoint: bool = True
    published_rule: str = ""
    """Whom its paper left out under the as-published protocol. Blank if it has no such protocol."""
    class_caveat: str = ""
    """What a reader should know before judging its classes."""
    shows_conversions: bool = False
    """Whether a report describes the cohort by who converted and when, rather than by its course over time."""
