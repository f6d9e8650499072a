from math import nan

import pytest

from forecog.report import wording
from forecog.report.document import Cell

MINUS = "\N{MINUS SIGN}"


@pytest.mark.parametrize(
    ("figures", "cell"),
    [
        ((0.8316, 0.8, 0.86, ".1%"), Cell("83.2%", "80.0 to 86.0%")),
        ((-0.0001, -0.02, 0.01, "+.3f"), Cell("+0.000", f"{MINUS}0.020 to +0.010")),
        ((1234.0, nan, nan, ".0f"), Cell("1,234")),
        ((0.5, 0.5, 0.5000001, ".3f"), Cell("0.500")),
        ((nan, nan, nan, ".3f"), Cell("\N{EN DASH}")),
    ],
)
def test_estimates(figures, cell):
    assert wording.estimate(*figures) == cell


def test_a_row_of_means_keeps_its_decimals():
    assert [wording.mean_and_sd(mean, 2.345, like=10.5) for mean in (9.51, 11.24)] == ["9.5 (2.3)", "11.2 (2.3)"]


def test_a_share_is_never_rounded_to_none_or_all():
    assert [wording.share(part) for part in (0, 0.004, 0.996, 1, nan)] == ["0%", "<1%", ">99%", "100%", "withheld"]
