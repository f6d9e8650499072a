import re
import subprocess
import sys
from dataclasses import replace

import pytest

from forecog.errors import InputError
from forecog.report import render
from tests.report.conftest import results
from tests.report.reading import MARKUP, Report, plain
from tests.synthetic import simulation

LATER_VISITS = "selected by their later visits"


def test_the_page_names_files_that_exist_and_links_that_lead_somewhere(any_report):
    named = re.findall(r"<code>(.*?)</code>", any_report.page)
    assert len(named) == len(set(named))
    assert set(named) == {name for name in any_report.files if not name.endswith(("-points.csv", ".html"))}
    links = set(re.findall(r'href="#(.*?)"', any_report.page))
    assert links == set(re.findall(r'<(?:section|nav) id="(.*?)"', any_report.page))
    assert len(any_report.files["report.html"]) < 5_000_000


def test_no_gap_shows_as_nan(any_report):
    words = [plain(any_report.page), *(word for file in any_report.named(".svg") for word in any_report.words_in(file))]
    assert not re.search(r"\b(nan|inf|None|built-in|Undefined)\b| [.,)]( |$)|\( ", " ".join(words))


def test_a_figure_refers_only_to_its_own_parts(any_report):
    for file in any_report.named(".svg"):
        drawing = any_report.files[file].decode()
        ids = re.findall(r' id="(.*?)"', drawing)
        assert len(ids) == len(set(ids))
        assert set(re.findall(r'(?:href="|url\()#([^")]+)', drawing)) <= set(ids)


def test_the_same_content_gives_the_same_bytes(report_of):
    report = report_of("trajectory")
    assert render(report.content) == report.files


def test_every_file_says_whether_it_is_synthetic(any_report):
    synthetic = any_report.content.synthetic
    assert ("Synthetic data." in plain(any_report.page)) == synthetic
    for file in any_report.named(".svg"):
        assert ("Synthetic data." in any_report.words_in(file)) == synthetic
    for file in any_report.named(".csv"):
        assert ("synthetic" in set(any_report.csv(file).get("data", ()))) == synthetic


def test_every_file_says_when_people_were_selected_as_published(report_of):
    default = report_of("conversion")
    rules = default.content.rules.model_copy(update={"protocol": "as-published"})
    report = Report(replace(default.content, rules=rules))
    assert LATER_VISITS in report.section("finding")
    assert all(LATER_VISITS.encode() in content for content in report.files.values())
    assert not any(LATER_VISITS.encode() in content for content in default.files.values())


@pytest.mark.parametrize("kind", ["conversion", "trajectory", "paper"])
def test_no_file_holds_an_id(report_of, kind):
    table = simulation(600).table
    ids = {*table["RID"].astype(str), *table["PTID"]}
    for content in report_of(kind).files.values():
        assert not ids & set(re.findall(r"[\w.]+", content.decode()))


def test_users_text_stays_text_in_figures_and_spreadsheets(report_of):
    report = report_of("marked up")
    assert MARKUP in report.words_in("figures/importance.svg")
    assert not any(b"<script" in content for name, content in report.files.items() if not name.endswith(".csv"))
    assert "'=1+1" in set(report.csv("tables/characteristics.csv")["label"])


def test_any_figure_can_be_had_from_matplotlib():
    run = results("trajectory")
    errors = run.figure("score-errors")
    assessed = run.metrics.query("model == 'elastic-net' and metric == 'mmse_mae'").dropna(subset="horizon")
    drawn = errors.axes[0].lines[-1]
    assert drawn.get_xdata() == pytest.approx(12 * assessed["horizon"])
    assert drawn.get_ydata() == pytest.approx(assessed["value"], abs=1e-6)
    assert [text.get_text() for text in errors.texts] == ["Synthetic data."]
    with pytest.raises(InputError, match=r'no figure called "errors"\. Choose from main-metrics, .*score-errors'):
        run.figure("errors")


def test_importing_the_package_draws_nothing_in():
    check = "import sys, forecog.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
