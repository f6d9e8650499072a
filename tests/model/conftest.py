import pytest

import forecog
from tests.synthetic import crowd


@pytest.fixture(scope="session")
def cox_model():
    return forecog.fit(crowd(120), model="cox")
