"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest

from forecog import files
from tests.synthetic import simulation

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/**/*.md"))
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    """A page's runnable blocks, with neighbours in one language joined, since they share their variables."""
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, "".join(code for _, code in run)) for language, run in groupby(blocks, lambda block: block[0])]


def in_outline(output):
    """Without its spacing and its decimals, whose last digits differ between machines."""
    return re.sub(r"\d+\.\d+", "#", " ".join(output.split()))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=page_name)
def test_examples_run(page, tmp_path):
    files.write_csv(tmp_path / "cohort.csv", simulation().table)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for table in page.parent.glob("*.csv"):
        shutil.copy(table, tmp_path)
    printed = ""
    for language, code in examples(page):
        finished = subprocess.run(
            [*RUNNERS[language], code], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert finished.returncode == 0, f"{code}\n{finished.stderr}"
        printed += finished.stdout
    for block in re.findall(r"^```output\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        assert not [line for line in block.splitlines() if in_outline(line) not in in_outline(printed)], printed


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=page_name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_manuals_first_page_lists_every_page():
    index = (ROOT / "docs/index.md").read_text(encoding="utf-8")
    others = [page.relative_to(ROOT / "docs").as_posix() for page in PAGES if page.name != "index.md"]
    assert not [page for page in others if f"]({page})" not in index]
