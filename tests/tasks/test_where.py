import numpy as np
import pandas as pd
import pytest

from forecog import InputError
from forecog.tasks.where import satisfies

FACTS = pd.DataFrame(
    {
        "age": [60.0, 70.0, 80.0, np.nan],
        "sex": pd.array(["F", "M", "F", None], "str"),
        "clinic": pd.array(["1000000", "1000001", "A", "A"], "str"),
        "smoker": [0.0, 1.0, np.nan, 1.0],
        "carer": pd.array(["Yes", "No", "No", None], "str"),
        "field strength": pd.array(["1.5", "3", "3", "3"], "str"),
    }
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("age >= 70", [1, 2]),
        ("65 < age <= 70", [1]),
        ("AGE > -1 and sex = f", [0, 2]),
        ("sex in (M, 'F') and not age == 60", [1, 2]),
        ("sex not in [M]", [0, 2]),
        ("sex in (M)", [1]),
        ("clinic == 1000001", [1]),
        ("age != 70", [0, 2]),
        ("not age > 65", [0]),
        ("age > 75 or 'field strength' == 3", [1, 2, 3]),
        ("age is missing", [3]),
        ("sex is not missing and 70 >= age", [0, 1]),
        ("age > 75 or age is NA", [2, 3]),
        ("smoker", [1, 3]),
        ("smoker == no", [0]),
        ("not carer", [1, 2]),
    ],
)
def test_a_condition_keeps_the_rows_known_to_meet_it(condition, rows):
    assert list(np.flatnonzero(satisfies(FACTS, condition))) == rows


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("age >", "cannot be read"),
        ("age", "not yes or no"),
        ("age is 60", "cannot be read"),
        ("age == missing", "write: age is missing"),
        ("change(age) > 1", "only for --endpoint"),
        ("age + 1 > 3", "cannot be read"),
        ("age > 1\0", "cannot be read"),
        ("weight > 3", 'no "weight"'),
        ("sex > F", "is a category"),
        ("sex == X", 'never "X"'),
        ("age == old", "holds numbers"),
        ("(" * 5000, "characters long"),
    ],
)
def test_a_bad_condition_is_explained(condition, message):
    with pytest.raises(InputError, match=message):
        satisfies(FACTS, condition)


def test_a_condition_is_never_run(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        satisfies(FACTS, f"age > open({str(tmp_path / 'made')!r}, 'w')")
    assert not list(tmp_path.iterdir())
