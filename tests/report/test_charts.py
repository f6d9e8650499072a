import io

import matplotlib
import numpy as np
import pandas as pd
import pytest

from forecog.report.charts import HALF, Scale, Series, bars, confusion, curves, flow, forest, key, pen
from forecog.report.charts.export import matplotlib_figure, svg_drawings
from forecog.report.charts.layout import shorten, text_width
from forecog.report.document import Figure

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
        confusion(counts, counts / 100, title="cox"),
        flow(["100 people"], ["Left out", LONG], ["90 included"]),
    ]


def test_a_panel_is_drawn_the_same_whatever_was_drawn_before_it():
    figures = [Figure("name", "Title", "", [panel]) for panel in panels()]
    assert svg_drawings(figures) == svg_drawings(figures[::-1])


def test_a_matplotlib_figure_has_real_axes_and_all_its_words_inside_it():
    figure = Figure("name", "Title", "", panels(), key({LONG: pen(0), "cox": pen(1)}))
    with matplotlib.rc_context({"font.size": 30}):
        drawn = matplotlib_figure(figure, "Synthetic data.")
        drawn.savefig(io.BytesIO(), format="pdf")
    assert drawn.axes[0].lines[0].get_ydata().tolist() == [0.1, 0.4]
    assert drawn.axes[0].get_ylabel() == "Risk"
    assert drawn.axes[-1].get_legend().get_texts()[1].get_text() == "cox"
    inked = drawn.get_tightbbox()
    assert all(drawn.bbox_inches.padded(0.01).contains(*corner) for corner in inked.corners())


@pytest.mark.parametrize("letters", [40, 100_000])
def test_a_long_label_keeps_both_ends_and_loses_control_codes(letters):
    label = shorten("csf\x00" + "m" * letters + "_Contrast", 140)
    assert label.startswith("csf m")
    assert label.endswith("_Contrast")
    assert text_width(label) <= 140
