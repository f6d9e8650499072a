import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from forecog.cli.app import run

pytest_plugins = ["tests.browsers", "tests.cluster"]

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of open cohorts, scans and references, which cannot be shipped with the project."""
    folder = Path(os.environ.get("FORECOG_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip("the real test data is absent: point FORECOG_TEST_DATA at it")
    return folder


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run a forecog command in this process."""

    def call(*arguments):
        capsys.readouterr()
        return Finished(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return call
