import io
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from forecog.report.charts import (
    HALF,
    Scale,
    Series,
    bars,
    boxes,
    confusion,
    curves,
    flow,
    forest,
    key,
    meta_forest,
    pen,
)
from forecog.report.charts.layout import shorten, text_width
from forecog.report.charts.marks import Line
from forecog.report.document import Figure
from forecog.report.plotting import matplotlib_figure
from forecog.report.svg import figure_file

LONG = "Functional Activities Questionnaire, as the informant WROTE it down"


def panels():
    rows = pd.DataFrame({"label": [LONG, "b"], "value": [2, 3], "low": 1, "high": 4, "marked": [True, False]})
    counts = pd.DataFrame([[30, np.nan], [12, 40]], ["stable MCI", "dementia"], ["stable MCI", "dementia"])
    banded = Series([0, 5], [0.1, 0.4], pen(0), [0, 0.3], [0.2, 0.5], label="highest third")
    return [
        curves([banded], title=LONG, x=Scale("Years"), y=Scale("Risk", percent=True), width=HALF),
        curves([Series([7, 9], [7, 8], pen(1))], title="b", x=Scale("x"), y=Scale("y"), width=HALF, diagonal=True),
        forest(rows, title=LONG, x=Scale("Error"), width=HALF, reference=2),
        bars(pd.Series({"a": 50, "b": np.nan, "c": 80}), title="Counts", x=Scale("People"), width=HALF),
        boxes(pd.DataFrame([[1, 2, 3, 5, 8]], [LONG]), title="Folds", x=Scale("Error"), width=HALF),
        confusion(counts, counts / 100, title="cox"),
        flow(["100 people"], ["Left out", LONG], ["90 included"]),
    ]


def test_the_svg_puts_each_point_where_matplotlib_does():
    line = Series([1, 2, 3, 4, 5], [-3, 40, np.nan, 7, 9], pen(0))
    figure = Figure("name", "Title", panels=[curves([line], title="a", x=Scale("x"), y=Scale("y"), width=HALF)])
    drawn = matplotlib_figure(figure, "")
    drawn.set_dpi(72)
    x, up = drawn.axes[0].transData.transform([(1, -3), (2, 40), (4, 7), (5, 9)]).T

    path = ElementTree.fromstring(figure_file(figure, "")).find(f".//*[@stroke='{line.pen.colour}']").get("d")
    assert re.findall("[ML]", path) == list("MLML")
    written = np.array(re.findall(r"[\d.]+", path), dtype=float).reshape(-1, 2)
    assert written == pytest.approx(np.c_[x, drawn.bbox.height - up], abs=0.01)


@pytest.mark.parametrize(
    ("data", "percent", "labels"),
    [
        ([0.02, 0.97], True, ["0%", "50%", "100%"]),
        ([-0.1, 0.31], False, ["\N{MINUS SIGN}0.1", "0", "0.1", "0.2", "0.3"]),
        ([1.2e6, 1.6e6], False, ["1,200,000", "1,400,000", "1,600,000"]),
        ([5, 5], False, ["4.8", "5", "5.2"]),
        ([np.nan], False, ["0", "0.5", "1"]),
    ],
)
def test_ticks_are_round_and_at_least_three(data, percent, labels):
    assert list(Scale("x", percent=percent).axis([data], 4).ticks.values()) == labels


def test_a_matplotlib_figure_has_real_axes_and_all_its_words_inside_it():
    figure = Figure("name", "Title", panels=panels(), key=key({LONG: pen(0), "cox": pen(1)}))
    with matplotlib.rc_context({"font.size": 30}):
        drawn = matplotlib_figure(figure, "Synthetic data.")
        drawn.savefig(io.BytesIO(), format="pdf")
    assert drawn.axes[0].lines[0].get_ydata().tolist() == [0.1, 0.4]
    assert drawn.axes[0].get_ylabel() == "Risk"
    assert drawn.axes[-1].texts[1].get_text() == "cox"
    assert drawn._repr_png_().startswith(b"\x89PNG")
    inked = drawn.get_tightbbox()
    assert all(drawn.bbox_inches.padded(0.01).contains(*corner) for corner in inked.corners())


@pytest.mark.parametrize("letters", [40, 100_000])
def test_a_long_label_keeps_both_ends_and_loses_control_codes(letters):
    label = shorten("csf\x00" + "m" * letters + "_Contrast", 140)
    assert label.startswith("csf m")
    assert label.endswith("_Contrast")
    assert text_width(label) <= 140


def test_no_line_leads_from_a_curve_to_its_label():
    series = [Series([0, 5], [0.1, end], pen(0), label=f"group {end}", symbol="o") for end in (0.4, 0.41)]
    panel = curves(series, title="", x=Scale("Years", (0, 8)), y=Scale("Risk"), width=HALF)
    lines = [mark for mark in panel.marks if isinstance(mark, Line) and mark.pen.width]
    assert [max(line.x) for line in lines] == [5, 5]


def test_a_forest_plot_keeps_its_cohorts_legible_and_marks_what_runs_off_it():
    figures = [[0.3, 0.2, 0.4], [2.7, 2.4, 3.1], [0.9, 0.06, 14], [0.9, 0.004, 200]]
    rows = pd.DataFrame(figures, ["a", "b", "Mean", "New"], ["value", "low", "high"])
    panel = meta_forest(rows, title="", x=Scale("Ratio", log=True), width=HALF, reference=1)
    assert 0.04 < panel.x.limits[0] < 0.2 < 3.1 < panel.x.limits[1] < 12
    assert panel.x.fraction(0.5) + panel.x.fraction(2) == pytest.approx(2 * panel.x.fraction(1))
    arrows = {mark.pen.marker: list(mark.y) for mark in panel.marks if isinstance(mark, Line) and not mark.clipped}
    assert arrows == {"<": [2, 3], ">": [2, 3]}
