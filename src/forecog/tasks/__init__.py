"""Tasks: who is eligible, when the clock starts, and what is to be forecast."""

from forecog.tasks.build import build_examples, task_support
from forecog.tasks.endpoints import at_risk, past_risk
from forecog.tasks.examples import UNLABELLED, Event, Examples, Landmarks
from forecog.tasks.question import ENDPOINT_LABELS, Endpoint, Question, TaskName
from forecog.tasks.rules import TaskSettings
from forecog.tasks.selection import included_people, latest_landmarks
from forecog.tasks.settings import Settings
from forecog.tasks.trajectory import class_from

__all__ = [
    "ENDPOINT_LABELS",
    "UNLABELLED",
    "Endpoint",
    "Event",
    "Examples",
    "Landmarks",
    "Question",
    "Settings",
    "TaskName",
    "TaskSettings",
    "at_risk",
    "build_examples",
    "class_from",
    "included_people",
    "latest_landmarks",
    "past_risk",
    "task_support",
]
