"""Tasks: who is eligible, when the clock starts, and what is to be forecast."""

from forecog.tasks.examples import UNLABELLED, Event, Examples, Starts
from forecog.tasks.question import ENDPOINT_LABELS, Endpoint, Question, TaskName
from forecog.tasks.settings import Settings

__all__ = [
    "ENDPOINT_LABELS",
    "UNLABELLED",
    "Endpoint",
    "Event",
    "Examples",
    "Question",
    "Settings",
    "Starts",
    "TaskName",
]
