import json
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pandas as pd
import psutil
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from forecog.web import Server
from forecog.web.limits import MAX_UPLOAD_BYTES


def call(url, route, body=None, headers=None):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=120)
    try:
        connection.request("GET" if body is None else "POST", route, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def test_twenty_clients_at_once_each_get_their_own_answer(adni_url, adni_model):
    visits = [{"diagnosis": "MCI", "age": 60 + n / 2, "adas13": 5 + n / 2} for n in range(40)]
    people = pd.DataFrame(visits).assign(participant=[f"{n:02}" for n in range(40)])
    expected = adni_model.predict(people, horizons=[5])["risk_dementia"].tolist()

    def risk(visit):
        answer = call(adni_url, "/api/forecast", json.dumps({"visits": [visit], "horizons": [5]}))[1]
        return json.loads(answer)["forecast"][0]["risk_dementia"]

    with ThreadPoolExecutor(20) as clients:
        assert list(clients.map(risk, visits)) == expected
    assert len(set(expected)) > 30


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(adni_url):
    assert call(adni_url, "/api/table", b"", {"Content-Length": str(MAX_UPLOAD_BYTES + 1)})[0] == 413


def test_a_large_table_never_touches_the_disk(adni_url, tmp_path, monkeypatch):
    table = tmp_path / "large.csv"
    table.write_text("participant,mmse\n" + "".join(f"{n:060},25\n" for n in range(20_000)))
    with table.open("rb") as stream:
        boundary, body = encode_multipart({"file": FileStorage(stream, table.name)})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    status, answer = call(adni_url, "/api/table", body, {"Content-Type": f"multipart/form-data; boundary={boundary}"})
    assert (status, len(json.loads(answer)["participants"])) == (200, 20_000)
    assert min(len(body), len(answer)) > 2**20


def test_a_taken_port_is_named(cli):
    with Server(0) as first:
        port = urlsplit(first.url).port
        refused = cli("serve", "--port", port)
    assert refused.code == 2
    assert f"Port {port} is in use" in refused.err


def test_with_no_model_the_command_serves_a_synthetic_demo_on_loopback_until_stopped():
    command = [sys.executable, "-m", "forecog", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            model = json.loads(call(url, "/api/model")[1])
            answer = json.loads(call(url, "/api/forecast", json.dumps({"visits": model["example"]}))[1])
            addresses = {each.laddr.ip for each in psutil.Process(process.pid).net_connections()}
        finally:
            process.send_signal(signal.SIGTERM)
        messages = process.stderr.read()
    assert (process.returncode, addresses) == (0, {"127.0.0.1"})
    assert model["synthetic"]
    assert 0 < answer["forecast"][-1]["risk_dementia"] < 1
    assert "synthetic" in messages
    assert len(messages.splitlines()) == 2
