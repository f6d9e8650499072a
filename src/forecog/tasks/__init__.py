"""Tasks: who is eligible, when the clock starts, and what is to be forecast."""

from forecog.tasks.endpoints import DEMENTIA, Endpoint, find_endpoint
from forecog.tasks.examples import UNLABELLED, Event, Examples, Landmarks
from forecog.tasks.observation import Observation
from forecog.tasks.question import Output, Question
from forecog.tasks.registry import TASKS, build_examples, find_task, included_people, refuse_ignored, task_support
from forecog.tasks.sample_size import SampleSize
from forecog.tasks.selection import latest_landmarks
from forecog.tasks.settings import AS_PUBLISHED, DEFAULT_PROTOCOL, ONSET_MIDWAY, Settings, TaskSettings, find_protocol
from forecog.tasks.task import Task
from forecog.tasks.trajectory import class_from
from forecog.tasks.what_ifs import WhatIfs
