import pandas as pd


def test_the_demo_leaves_reports_a_model_and_three_forecasts_all_marked_synthetic(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("forecog.cli.demo._PEOPLE", 150)
    monkeypatch.setattr("forecog.cli.demo._SCANS", 1)
    finished = cli("demo", "-o", tmp_path)
    assert finished.code == 0, finished.err
    for page in ("conversion/report.html", "trajectory/report.html", "mri/qc.html"):
        assert str(tmp_path / page) in finished.out
        assert "synthetic" in (tmp_path / page).read_text(encoding="utf-8").lower()
    forecasts = pd.read_csv(tmp_path / "forecasts.csv")
    assert forecasts["participant"].nunique() == 3
    assert forecasts["risk_dementia"].between(0, 1).all()
    assert forecasts["warnings"].str.startswith("synthetic").all()
