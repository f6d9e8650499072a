import io

import pytest

from forecog.cohort import inspect_tables, read_cohort
from forecog.cohort.simulation import simulate_cohort


@pytest.fixture(scope="session")
def adnimerge():
    """A small synthetic cohort in the ADNIMERGE layout. Copy it before changing it."""
    return simulate_cohort(40, seed=5).table


def upload(content, name="visits.csv"):
    """Text or bytes as a named file. Lines of text lose their indent."""
    if isinstance(content, str):
        content = "".join(f"{line.lstrip(' ')}\n" for line in content.strip("\n ").split("\n")).encode()
    file = io.BytesIO(content)
    file.name = name
    return file


def _reading(reader):
    def call(*contents, imaging=None, **options):
        tables = [upload(content, f"visits{at or ''}.csv") for at, content in enumerate(contents)]
        scans = [imaging] if isinstance(imaging, str) else imaging
        return reader(tables, imaging=scans and [upload(each, "scans.csv") for each in scans], **options)

    return call


@pytest.fixture(scope="session")
def read():
    """Read tables that are given as text."""
    return _reading(read_cohort)


@pytest.fixture(scope="session")
def problems():
    """The problems of tables that are given as text."""
    return lambda *contents, **options: _reading(inspect_tables)(*contents, **options).problems
