"""Every task by name, and the way from a cohort to a task's examples."""

from __future__ import annotations

from dataclasses import replace

from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.tasks.conversion import CONVERSION
from forecog.tasks.endpoints import find_endpoint
from forecog.tasks.examples import Examples
from forecog.tasks.forecast import FORECAST
from forecog.tasks.observation import Observation
from forecog.tasks.question import Question
from forecog.tasks.sample_size import SampleSize
from forecog.tasks.selection import Selection
from forecog.tasks.settings import TaskSettings
from forecog.tasks.task import Task
from forecog.tasks.trajectory import TRAJECTORY

TASKS = {task.name: task for task in (FORECAST, CONVERSION, TRAJECTORY)}


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise InputError(f'There is no task called "{name}". Choose from {", ".join(TASKS)}.')
    return TASKS[name]


def build_examples(cohort: Cohort, settings: TaskSettings, question: Question | None = None) -> Examples:
    """The eligible landmarks and their outcomes.

    Parameters
    ----------
    cohort
        The people to draw them from.
    settings
        The task and its rules.
    question
        A fitted model's, to ask it of this cohort, less any part that the cohort cannot answer.
    """
    find_endpoint(settings.endpoint).require(cohort.visits)
    examples = find_task(settings.task).build(cohort, settings, question)
    observation = Observation.of(cohort.visits, settings)
    return replace(examples, observation=observation, rules=settings, layout=cohort.layout, synthetic=cohort.synthetic)


def refuse_ignored(settings: TaskSettings) -> None:
    """Raise `InputError` for a setting that its task would take no notice of."""
    task, usual = find_task(settings.task), TaskSettings()
    unused = [name for name in TASKS if name != task.name]
    unused += [] if task.published_rule else ["protocol"]
    unused += [] if task.has_endpoint else ["endpoint", "confirmed"]
    for name in unused:
        if getattr(settings, name, None) != getattr(usual, name, None):
            key = f"{name}.*" if name in TASKS else f"{name} = {getattr(settings, name)!r}"
            raise InputError(f"Setting {key} has no effect on the {task.name} task. Leave it out, or change --task.")


def included_people(cohort: Cohort, settings: TaskSettings) -> set[str]:
    """Everyone whom `settings.where` lets into the task, whatever came of them."""
    baseline_only = settings.baseline_only or find_task(settings.task).baseline_only
    selection = Selection(cohort, baseline_only=baseline_only, where=settings.where)
    return set(selection.landmarks["participant"])


def task_support(cohort: Cohort) -> dict[str, str]:
    """For each task, with its default settings, a sentence on what it would have to learn from or what it lacks."""
    return {name: _support(cohort, TaskSettings(task=name)) for name in TASKS}


def _support(cohort: Cohort, settings: TaskSettings) -> str:
    try:
        examples = build_examples(cohort, settings)
    except InputError as lack:
        # A cohort of the healthy may have few dementias, and still many first impairments.
        if settings.endpoint == "dementia" and find_task(settings.task).has_endpoint:
            earlier = _support(cohort, settings.model_copy(update={"endpoint": "impairment"}))
            if " who reach " in earlier:
                return earlier.replace("Yes:", "Not for dementia, but with --endpoint impairment:", 1)
        return f"No. {lack}"
    question = examples.question
    facts = [f"{examples.people:,} people", f"{len(question.inputs)} inputs"]
    if question.endpoint:
        events = examples.cases
        facts.append(f"{events:,} who reach {question.endpoint.label}, {examples.observation.words}")
    if question.scores:
        facts.append(f"scores: {', '.join(score.name for score in question.scores)}")
    return f"Yes: {'; '.join(facts)}. {SampleSize.of(examples) or ''}".strip()
