"""From a cohort to a task's examples."""

from __future__ import annotations

from dataclasses import replace

from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.tasks import conversion, forecast, trajectory
from forecog.tasks.examples import Event, Examples
from forecog.tasks.question import Question, TaskName
from forecog.tasks.rules import TaskSettings

_BUILDERS = {"forecast": forecast.build, "conversion": conversion.build, "trajectory": trajectory.build}


def build_examples(cohort: Cohort, settings: TaskSettings, question: Question | None = None) -> Examples:
    """The eligible landmarks and their outcomes.

    Pass a fitted model's `question` to ask it of another cohort, less any part that this cohort cannot answer.
    """
    _check_endpoint(cohort, settings)
    examples = _BUILDERS[settings.task](cohort, settings, question)
    return replace(examples, rules=settings, layout=cohort.layout, synthetic=cohort.synthetic)


def task_support(cohort: Cohort) -> dict[TaskName, str]:
    """For each task, with its default settings, a sentence on what it would have to learn from or what it lacks."""
    tasks: tuple[TaskName, ...] = ("forecast", "conversion", "trajectory")
    return {task: _support(cohort, TaskSettings(task=task)) for task in tasks}


def _support(cohort: Cohort, settings: TaskSettings) -> str:
    try:
        examples = build_examples(cohort, settings)
    except InputError as lack:
        return f"No. {lack}"
    question = examples.question
    events = len(set(examples.person[examples.event == Event.ENDPOINT]))
    facts = [f"{examples.people:,} people", f"{len(question.inputs)} inputs"]
    facts += [f"{events:,} who reach dementia"] if question.endpoint else []
    facts += [f"scores: {', '.join(score.name for score in question.scores)}"] if question.scores else []
    return f"Yes: {'; '.join(facts)}."


def _check_endpoint(cohort: Cohort, settings: TaskSettings) -> None:
    if settings.task == "trajectory" and (settings.endpoint != "dementia" or settings.confirmed):
        raise InputError("The trajectory task has fixed classes. Use --endpoint and --confirmed with another task.")
    if settings.endpoint == "alzheimer" and cohort.visits["cause"].isna().all():
        raise InputError('--endpoint alzheimer needs the cause of dementia, which the table lacks. Use "dementia".')
    if settings.endpoint == "impairment" and not cohort.visits["diagnosis"].eq("CN").any():
        raise InputError('--endpoint impairment needs people diagnosed as CN, and the table has none. Use "dementia".')
