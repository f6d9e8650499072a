"""The page's server on loopback: start-up, a warm forecast, and many clients at once.

The model is the default ensemble on a synthetic cohort with ADNI's 50 inputs. Each request is the page's own: a whole
history, a curve of 11 horizons, and the explanation. Every answer is checked against `Model.predict`.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil

import forecog
from benchmarks.timing import FORECOG, print_table
from forecog.web.form import records, write_visits

CLIENTS = 20
HORIZONS = [step / 2 for step in range(11)]
CHECKED = ["risk_dementia", "mmse", "adas13_high"]

Case = tuple[bytes, np.ndarray]


def request(model: forecog.Model, visits: pd.DataFrame) -> bytes:
    return json.dumps({"visits": write_visits(model, records(visits)), "horizons": HORIZONS}).encode()


def cases(model: forecog.Model) -> list[Case]:
    """Requests for people whom the model has not seen, with the right answers."""
    cohort = forecog.simulate_cohort(100, seed=1).cohort
    people = cohort.visits.groupby("participant")
    return [
        (
            request(model, people.get_group(name)),
            rows[CHECKED].to_numpy(),
        )
        for name, rows in model.prognosis(cohort).table(HORIZONS).groupby("participant")
    ]


@contextmanager
def server(*arguments: object) -> Iterator[tuple[str, psutil.Process, float]]:
    """Its address, its process, and the seconds that it took to start."""
    start = time.perf_counter()
    command = [*FORECOG, "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            address = urlsplit(process.stdout.readline().strip()).netloc
            yield address, psutil.Process(process.pid), time.perf_counter() - start
        finally:
            process.terminate()


def client(address: str, requests: Iterator[Case], seconds: float) -> list[tuple[float, bool]]:
    """Each request's milliseconds, and whether its answer was right."""
    results, end = [], time.perf_counter() + seconds
    with closing(HTTPConnection(address, timeout=60)) as connection:
        for body, expected in requests:
            if (start := time.perf_counter()) > end:
                break
            connection.request("POST", "/api/forecast", body)
            answer = connection.getresponse().read()
            elapsed = 1000 * (time.perf_counter() - start)
            got = np.array([[row[name] for name in CHECKED] for row in json.loads(answer).get("forecast", [])], float)
            # The last of four decimals may round the other way in a larger batch.
            right = got.shape == expected.shape and np.allclose(got, expected, rtol=0, atol=1.5e-4, equal_nan=True)
            results.append((elapsed, right))
    return results


def timings(results: list[tuple[float, bool]]) -> str:
    milliseconds, right = np.array(results).T
    median, slow = np.quantile(milliseconds, [0.5, 0.95])
    return (
        f"median {median:,.0f} ms, 95th centile {slow:,.0f} ms; {np.sum(right == 0)} of {len(right):,} wrong or failed"
    )


def measure(path: Path, seconds: float) -> Iterator[tuple[str, str]]:
    requests = cases(forecog.load_model(path))
    with server() as (_, _, started):
        yield "start, fitting the demo model", f"{started:.1f} s"
    with server(path) as (address, process, started):
        yield "start, with a saved model", f"{started:.1f} s"
        yield "one client", timings(client(address, iter(requests), 60))
        # Those who already have dementia get no risk, and so neither its interval nor its explanation.
        at_risk = ((body, expected) for body, expected in requests if not np.isnan(expected[0, 0]))
        yield "one client, people at risk", timings(client(address, at_risk, 60))
        with ThreadPoolExecutor(CLIENTS) as pool:
            turns = (islice(cycle(requests), 5 * number, 10_000) for number in range(CLIENTS))
            running, memory = [pool.submit(client, address, each, seconds) for each in turns], []
            for _ in range(6):
                wait(running, timeout=seconds / 6)
                memory.append(f"{process.memory_info().rss / 2**20:.0f}")
        yield f"{CLIENTS} clients for {seconds:g} s", timings([result for each in running for result in each.result()])
        yield f"memory, every {seconds / 6:g} s", f"{', '.join(memory)} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="how long the clients go on")
    parser.add_argument("--model", type=Path, help="where to keep the fitted model between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = options.model or Path(folder, "model.forecog")
        if not path.exists():
            forecog.fit(forecog.simulate_cohort(1200).cohort).save(path)
        print_table(["", "measured"], measure(path, options.seconds))


if __name__ == "__main__":
    main()
