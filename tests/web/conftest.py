import threading
from contextlib import ExitStack, contextmanager

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.imaging import Method, measure_scan
from forecog.imaging.simulation import simulate_head
from forecog.web import Server, create_app
from tests.browsers import PATIENCE_S
from tests.synthetic import QUICK, crowd, simulation
from tests.web.driving import settled


@contextmanager
def serving(app, port=0):
    with Server(port) as server:
        thread = threading.Thread(target=server.run, args=(app,))
        thread.start()
        try:
            yield server.url
        finally:
            server.stop()
            thread.join()


@pytest.fixture(scope="session")
def serve():
    """Start a server for a model on a free loopback port, and give its address."""
    with ExitStack() as servers:
        yield lambda model, **options: servers.enter_context(serving(create_app(model, **options)))


@pytest.fixture
def visit(chromium):
    """Open a server's page. It must raise no error, and ask nothing of anywhere else."""
    page, faults = chromium.new_page(viewport={"width": 1300, "height": 900}), []
    page.set_default_timeout(1000 * PATIENCE_S)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))

    def at(url):
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url)
        return settled(page)

    yield at
    page.close()
    assert not faults


@pytest.fixture(scope="session")
def adni_model():
    return forecog.fit(forecog.simulate_cohort(240, deaths=True).cohort, settings=QUICK)


@pytest.fixture(scope="session")
def adni_url(serve, adni_model):
    return serve(adni_model)


@pytest.fixture(scope="session")
def adni_table(tmp_path_factory):
    """People whom the model has not seen, in the ADNIMERGE layout."""
    path = tmp_path_factory.mktemp("tables") / "new people.csv"
    simulation(30, seed=5).table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def scan_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("scans") / "head.nii.gz"
    simulate_head(voxel_mm=3).image.to_filename(path)
    return path


@pytest.fixture(scope="session")
def scan_model(scan_file):
    """Trained on one scan's features with noise added, which is far quicker than measuring a cohort's."""
    visits = crowd(80)
    visits["date"] = pd.Timestamp("2010-01-01") + pd.to_timedelta(365 * visits["years"], "D")
    baseline = visits[visits["years"] == 0]
    features = measure_scan(scan_file, participant="any", date="2010-01-01", method=Method(voxel_size=4))
    features = features.loc[[0] * len(baseline)].assign(participant=baseline["participant"].to_numpy())
    varied = [name for name in features if name.endswith("_ml") or "_glcm_" in name or "_shape_" in name]
    features[varied] *= np.random.default_rng(0).normal(1, 0.03, (len(baseline), len(varied)))
    features["hippocampus_ml"] *= baseline["memory"].to_numpy() / 55
    return forecog.fit(forecog.read_cohort(visits, imaging=features), model="cox", task="conversion")
