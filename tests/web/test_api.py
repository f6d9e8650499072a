import io
import json
import re
import tempfile
from datetime import date

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.web import create_app, forecasts, uploads
from forecog.web.limits import MAX_JSON_BYTES, MAX_VISITS
from tests.imaging.dicom_series import write_series
from tests.synthetic import QUICK, crowd, history, simulation

VISITS = [{"years": 0, "diagnosis": "MCI", "age": 74, "sex": "F", "mmse": 28}, {"years": 1.5, "mmse": 25, "adas13": 21}]


@pytest.fixture(scope="module")
def client(adni_model):
    return create_app(adni_model).test_client()


def upload(client, content, name="people.csv", route="table", **fields):
    content = content.encode() if isinstance(content, str) else content
    return client.post(f"/api/{route}", data={"file": (io.BytesIO(content), name), **fields})


def assert_same(answer, predictions):
    expected = json.loads(predictions.drop(columns="participant").to_json(orient="records"))
    assert answer["forecast"] == [pytest.approx(row, abs=1e-9) for row in expected]


def test_the_endpoint_and_the_command_line_give_the_same_rows(client, adni_model, cli, tmp_path):
    adni_model.save(tmp_path / "model.forecog")
    pd.DataFrame(VISITS).assign(participant="p").to_csv(tmp_path / "p.csv", index=False)
    printed = cli("predict", tmp_path / "model.forecog", tmp_path / "p.csv", "--horizons", 2, 4).out
    answer = client.post("/api/forecast", json={"visits": VISITS, "horizons": [2, 4]}).json
    assert_same(answer, pd.read_csv(io.StringIO(printed)))
    explanation = adni_model.prognosis(tmp_path / "p.csv").explanation(4)
    assert [row["effect"] for row in answer["explanation"]] == explanation["effect"].tolist()
    assert [(row["horizon"], row["mmse"]) for row in answer["history"]] == [(-1.5, 28), (0, 25)]
    assert "hippocampus" in answer["missing"]
    assert answer["values"]["age"] == 75.5
    assert answer["doubts"] == []


@pytest.mark.parametrize("model", ["ensemble", "span-aed", "ktmnet", "cox", "logistic", "carry-forward", "average"])
def test_a_person_from_a_table_gets_the_forecast_of_the_whole_table(model, adni_model, adni_table):
    fitted = adni_model if model == "ensemble" else forecog.fit(simulation().cohort, model=model, settings=QUICK)
    client, predictions = create_app(fitted).test_client(), fitted.predict(adni_table)
    outputs = client.get("/api/model").json["outputs"]
    named = [
        each["column"]
        for each in (outputs["risk"], outputs["competing"], *outputs["stages"], *outputs["classes"])
        if each
    ]
    assert set(named) == set(predictions.filter(regex="^(risk|p|class)_.*(?<!_low)(?<!_high)$"))
    for participant in predictions["participant"].unique()[:4]:
        visits = upload(client, adni_table.read_bytes(), participant=participant).json["visits"]
        answer = client.post("/api/forecast", json={"visits": visits}).json
        expected = predictions[predictions["participant"] == participant]
        assert answer["forecast"] == [
            pytest.approx(row, abs=2e-4)
            for row in json.loads(expected.drop(columns="participant").to_json(orient="records"))
        ]


def test_a_cohorts_own_measures_keep_their_kind_in_a_form_of_one_visit():
    table = crowd(90)
    table["smokes"] = pd.cut(table["memory"], [0, 45, 55, 100], labels=["yes", "once", "no"]).astype(str)
    model = forecog.fit(table.drop(columns="mmse"), model="cox")
    client, people = create_app(model).test_client(), [history(n, "MCI", age=70, smokes=n) for n in ("yes", "once")]
    answer = client.post("/api/forecast", json={"visits": [{"diagnosis": "MCI", "age": 70, "smokes": "yes"}]}).json
    assert_same(answer, model.predict(pd.concat(people)).query("participant == 'yes'"))
    often_none = [{"years": year, "age": 60 + year, "memory": year % 2 * (40 + year)} for year in range(24)]
    assert client.post("/api/forecast", json={"visits": often_none}).status_code == 200
    problems = client.post("/api/forecast", json={"visits": [{"memory": "poor"}]}).json["problems"]
    assert [(problem["name"], problem["visits"]) for problem in problems] == [("memory", [1])]


def test_the_form_puts_influential_inputs_first():
    table = crowd(150).drop(columns="mmse")
    noise = pd.DataFrame({f"noise{n}": (table.index * (7 + n) ** 3) % 101 for n in range(20)})
    fields = create_app(forecog.fit(table.join(noise), model="cox")).test_client().get("/api/model").json["fields"]
    assert [field["name"] for field in fields[:4]] == ["diagnosis", "age", "sex", "memory"]
    assert 4 < sum(field["main"] for field in fields) < 12 < len(fields)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"visits": [{"mmse": 31}]}, "Visit 1, mmse: Enter a number from 0 to 30."),
        ({"visits": [{"years": 0, "mmse": 28.5}, {"years": 1, "mmse": "x"}]}, "Visit 2, mmse"),
        ({"visits": [{"years": "soon", "mmse": 20}]}, "Visit 1, years"),
        ({"visits": [{"sex": "X"}]}, "Choose one of F, M"),
        ({"visits": [{"abeta": "1,250"}]}, "Visit 1, abeta"),
        ({"visits": [{"mmse": 20}, {"mmse": 21}]}, "no time"),
        ({"visits": [{"years": 0, "mmse": 20}, {"years": 0, "mmse": 21}]}, "disagree"),
        ({"visits": [{"date": "2020-01-01", "mmse": 20}, {"mmse": 21}]}, "Visit 2, date: This visit has no time"),
        ({"visits": [{"date": "2020-01-01", "mmse": score} for score in (20, 21)]}, "Visit 1, 2, date: Two visits"),
        ({"visits": [{"date": "2020-13-45", "mmse": 20}]}, "Visit 1, date: Enter a whole date"),
        ({"visits": [{"years": 0, "mmse": 20}, {"years": 2020, "mmse": 21}]}, "years: This is over 80 years"),
        ({"visits": [{"years": 1, "age": 70, "mmse": 20}, {"years": 0, "age": 74}]}, "Visit 1, age: Younger"),
        ({"visits": [{"date": f"{date.today().year + 1}-06-01", "mmse": 20}]}, "date: This date is in the future"),
        ({"visits": [{"years": "-", "mmse": 20}]}, "Visit 1, years: Enter the years as a number"),
        ({"visits": [VISITS[0], {"years": 24, "mmse": 21}]}, "Visit 2, years: These times look like months"),
        ({"visits": [VISITS[0], {"years": 50, "mmse": 21}]}, "Visit 2, years: The person would be 124"),
        ({"visits": [VISITS[0], {"years": -76, "mmse": 21}]}, "Visit 2, years: The person would not yet be born"),
        ({"visits": [VISITS[0], {"years": 1, "age": 84, "mmse": 21}]}, "Visit 2, age: By the times of the visits"),
        ({"visits": [VISITS[0], {"years": 1, "sex": "M", "mmse": 21}]}, "sex: This differs between visits"),
        ({"visits": [*VISITS, {"years": 1, "diagnosis": "dead"}]}, "Visit 2, years: This is after the person's death"),
        (
            {"visits": [{"date": "2024-01-01", "age": 74, "mmse": 20}, {"date": "1950-01-01", "mmse": 21}]},
            "Visit 2, date: The person would be 0 then",
        ),
        ({"visits": [{"mmse": "NA"}]}, "none of the inputs"),
        ({"visits": [{"apoe4": 1.5}]}, "Visit 1, apoe4: Enter 0, 1 or 2."),
        ({"visits": [{"cdr_sb": 0.7}]}, "Visit 1, cdr_sb: Enter 0 to 18, in steps of 0.5."),
        ({"visits": VISITS, "scans": [None]}, "one for each visit"),
        ({"visits": [{"msme": 20}]}, 'no input called "msme"'),
        ({"visits": [{}]}, "none of the inputs"),
        ({"visits": [{"years": 0, "mmse": None}]}, "none of the inputs"),
        ({"visits": [*VISITS, {"years": 2, "diagnosis": "dead"}]}, "has died"),
        ({"visits": [{"mmse": [1]}]}, "visits.0.mmse"),
        ({"visits": []}, "at least 1"),
        ({"visits": VISITS * MAX_VISITS}, f"at most {MAX_VISITS}"),
        ({"visits": VISITS, "horizons": [-1]}, "none negative"),
        ({"visits": VISITS, "horizon": 1}, "horizon"),
        ({"visits": VISITS, "scan": {"hippocampus_ml": "big"}}, "hippocampus_ml"),
        ([], "Send JSON like"),
    ],
)
def test_bad_values_are_refused_in_words(client, body, message):
    response = client.post("/api/forecast", json=body)
    assert response.status_code == 422
    assert message in response.json["error"]
    assert not re.search(r"\brows?\b|--columns|DataFrame", str(response.json.get("problems")))


@pytest.mark.parametrize(
    ("second", "name", "message"),
    [
        ({"years": 0, "adas13": 20}, "years", "count as one"),
        ({"years": 1, "age": 77, "mmse": 27}, "age", "would be 75"),
        ({"years": 1, "age": 75}, "years", "Not used"),
        ({"years": 12, "mmse": 27}, "years", "There are 12 years between two visits"),
        ({"years": 1, "mmse": 27, "faq": "NA"}, "faq", "taken as not measured"),
        ({"years": 1, "mmse": 27, "abeta": ">1700"}, "abeta", "taken as 1700"),
        ({"years": 1, "mmse": 26.3}, "mmse", "usually a whole number"),
        ({"years": -1, "mmse": 2}, "mmse", "Far worse than the 28"),
        ({"years": -1, "hippocampus": 19}, "hippocampus", "Unusual"),
    ],
)
def test_a_doubtful_value_at_any_visit_is_named_beside_its_forecast(client, second, name, message):
    doubt = client.post("/api/forecast", json={"visits": [VISITS[0], second]}).json["doubts"][0]
    assert (doubt["name"], doubt["visits"][-1]) == (name, 2)
    assert message in doubt["message"]


def test_whatever_stops_a_forecast_is_at_a_field_and_in_the_pages_words(client):
    random, answered = np.random.default_rng(0), 0
    slips = {
        "years": [0, 1, 2, 2, 3, 6, 24, 50, -60, 2020, "-", "NA", "1y", 1e30, None],
        "date": ["2020-03-01", "2021-03-01", "2023-03-01", "1950-03-01", "1970-01-01", "0002-01-01", "2142-01-01"],
        "age": [None, None, None, None, 74, 75, 76, 79, 90, 7, "old"],
        "mmse": [None, 20, 24, 26, 28, 29, 30, 99, -4, "NA", "?", "2 6"],
        "diagnosis": [None, None, "CN", "MCI", "MCI", "dementia", "dead"],
    }
    for _ in range(80):
        names = [random.choice(["years", "date"]).item(), "age", "mmse", "diagnosis"]
        visits = [{name: slips[name][random.integers(len(slips[name]))] for name in names} for _ in range(2)]
        response = client.post("/api/forecast", json={"visits": visits})
        answered += response.status_code == 200
        if response.status_code != 200 and not response.json["error"].startswith("No forecast"):
            assert all(problem["name"] in names and problem["visits"] for problem in response.json["problems"]), visits
            assert not re.search(r"\b(rows?|columns?|table|map|nan)\b", response.json["error"]), visits
    assert 0 < answered < 40


def test_a_harmonised_model_is_told_the_site_of_a_person_from_a_table():
    table = crowd(90)
    table["hippocampus"] = table["memory"] / 8 + table["site"].eq("S0")
    model = forecog.fit(table.drop(columns="memory"), model="cox", settings={"harmonise": "site"})
    client, person = create_app(model).test_client(), table.drop(columns="memory").head(1)
    answer = client.post("/api/forecast", json={"visits": upload(client, person.to_csv(index=False)).json["visits"]})
    assert_same(answer.json, model.predict(person))
    assert not model.predict(person).equals(model.predict(person.drop(columns="site")))


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b'{"visits": [{"mmse": NaN}]}', b"[" * 10_000])
def test_what_is_not_json_is_refused(client, body):
    assert client.post("/api/forecast", data=body).status_code == 422


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "people.csv"),
        (b"\x00\x01\x02" * 99, "people.csv"),
        ("participant,years,shoe\na,0,41\n", "none of the model's inputs"),
        ("participant,hippocampus,sources\na,7,mri=forecog:other\n", "scales differ"),
    ],
)
def test_bad_tables_are_refused_in_words(client, content, message):
    response = upload(client, content)
    assert response.status_code == 422
    assert message in response.json["error"]


def test_a_table_is_read_with_the_servers_map_of_columns(adni_model):
    reading = {"columns": {"participant": "Who", "measures": {"mmse": "Score"}}}
    answer = upload(
        create_app(adni_model, reading=reading).test_client(), "Who;Score\nann;26\nbo;21\n", participant="bo"
    ).json
    assert (answer["participants"], answer["visits"][0]["mmse"]) == (["ann", "bo"], 21)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "127.0.0.1:8765"}, 200),
        ({"Host": "rebound.example:8765"}, 400),
        ({"Host": "127.0.0.1.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_host_and_origin_are_answered(client, headers, status):
    assert client.post("/api/forecast", json={"visits": VISITS}, headers=headers).status_code == status
    for route in ("/", "/api/model", "/static/page.js"):
        with client.get(route, headers=headers) as response:
            assert response.status_code == status
            assert response.headers["Cache-Control"] == "no-store"
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_json_past_its_limit_is_refused(client):
    response = client.post("/api/forecast", data=b" " * (MAX_JSON_BYTES + 1))
    assert (response.status_code, "limit of 4 MB" in response.json["error"]) == (413, True)


def test_a_failure_logs_no_value(client, monkeypatch, caplog):
    def fail(model, visits):
        raise KeyError(visits)

    monkeypatch.setattr(forecasts, "Form", fail)
    response = client.post("/api/forecast", json={"visits": [{"age": 71.2345}]})
    assert response.status_code == 500
    assert "KeyError" in caplog.text
    assert "71.2345" not in caplog.text + response.text


@pytest.mark.parametrize("name", ["../../broken.nii.gz", "notes.txt"])
def test_a_bad_scan_is_refused_by_its_own_name_and_leaves_no_file(scan_model, name, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    response = upload(create_app(scan_model).test_client(), b"no scan", name, route="scan")
    assert response.status_code == 422
    assert name in response.json["error"]
    assert str(tmp_path) not in response.json["error"]
    assert not list(tmp_path.iterdir())


def test_a_dicom_series_joins_a_person_from_a_table_by_its_date(scan_model, scan_file, tmp_path):
    image = nib.load(scan_file)
    write_series(tmp_path, image.get_fdata(), image.affine, date="20200131")
    client = create_app(scan_model).test_client()
    files = [(io.BytesIO(path.read_bytes()), path.stem) for path in tmp_path.iterdir()]
    scan = client.post("/api/scan", data={"file": files}).json["scan"]
    visits = upload(client, "participant,date,diagnosis,age\nann,2019-01-31,MCI,75\n").json["visits"]
    answer = client.post("/api/forecast", json={"visits": visits, "scan": scan}).json
    assert answer["values"]["hippocampus"] == scan["hippocampus_ml"] > 0
    assert "A scan was taken 365 days from the visit that it joins." in answer["notes"]
    by_visit = client.post("/api/forecast", json={"visits": visits, "scans": [scan]}).json
    assert all(by_visit[key] == answer[key] for key in ("forecast", "values", "history", "notes"))


def test_the_two_files_of_a_pair_are_one_image(client, tmp_path, monkeypatch):
    nib.Nifti1Pair(np.full((2, 2, 2), 7, "int16"), np.eye(4)).to_filename(tmp_path / "head.hdr")
    monkeypatch.setattr(uploads, "scan_features", lambda _, path: pd.DataFrame(nib.load(path).get_fdata()[0]))
    files = [(io.BytesIO(path.read_bytes()), path.name) for path in tmp_path.iterdir()]
    assert client.post("/api/scan", data={"file": files}).json["scan"] == {"0": 7, "1": 7}


def test_a_model_without_scans_refuses_one(client):
    assert "cannot use a raw scan" in upload(client, b"", "head.nii", route="scan").json["error"]
