from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from forecog import InputError, fit, load_model, plot_forecast
from tests.synthetic import crowd, history

pytestmark = pytest.mark.filterwarnings("ignore::forecog.errors.InputWarning")
MODELS = Path(__file__).parents[1] / "stored" / "v1" / "models"
PEOPLE = pd.concat(
    [
        history("007", "CN", "MCI", "MCI", mmse=[29, 28, 26], age=[74, 75, 76]),
        history("ill", "MCI", "dementia", mmse=[25, 20], age=[80, 81]),
        history("gone", "MCI", "dead", mmse=[25, None], age=[80, None]),
    ]
)


def test_the_plot_shows_the_history_and_what_predict_gives():
    model = load_model(MODELS / "ensemble-ridge.forecog")
    panels = {axes.get_title(): axes for axes in plot_forecast(model, PEOPLE, "7", years=3).axes}
    lines = {title: [line.get_xydata().tolist() for line in axes.lines] for title, axes in panels.items()}
    expected = model.predict(PEOPLE, horizons=[3]).iloc[0]
    assert [[-2, 29], [-1, 28], [0, 26]] in lines["MMSE"]
    assert [3, expected["mmse"]] in [line[-1] for line in lines["MMSE"]]
    assert any(np.allclose(line[-1], [3, expected["risk_dementia"]], atol=1e-4) for line in lines["Risk of dementia"])


@pytest.mark.parametrize(
    ("participant", "message"),
    [(None, "has 3 people"), ("8", 'no one participant "8"'), ("gone", "has died"), ("ill", "already has dementia")],
)
def test_a_plot_that_cannot_be_drawn_is_explained(participant, message):
    with pytest.raises(InputError, match=message):
        plot_forecast(MODELS / "cox.forecog", PEOPLE, participant)


def test_a_risk_is_drawn_with_the_interval_that_predict_gives():
    model = fit(crowd(), model="cox", inputs=["age", "mmse"])
    band = plot_forecast(model, PEOPLE, "7", years=3).axes[0].patches[0].get_xy()
    expected = model.predict(PEOPLE, horizons=[3]).loc[0, ["risk_dementia_low", "risk_dementia_high"]]
    assert band[band[:, 0] == 3, 1] == pytest.approx(expected.tolist(), abs=1e-3)
