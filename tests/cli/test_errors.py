"""Bad input gets one clear message, exit code 2, and no output."""

import pandas as pd
import pytest

from forecog import files
from tests.synthetic import crowd, history


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write_csv("visits.csv", crowd())
    files.write_text("empty.csv", "")
    files.write_text("shopping.csv", "item,price\nbread,2\n")
    files.write_bytes("picture.csv", b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    files.write_text("damaged.forecog", "PK\x03\x04 and then nothing")
    few = (history(f"p{n}", "MCI", "MCI" if n else "dementia", mmse=[28, 27 - n % 3]) for n in range(20))
    files.write_csv("few.csv", pd.concat(few))
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        *((f"{verb} absent.csv", "absent.csv") for verb in ("evaluate", "train", "reproduce ktmnet")),
        *((f"evaluate {name}", name) for name in ("empty.csv", "shopping.csv", "picture.csv")),
        ("evaluate few.csv", "1 of 20"),
        ("train few.csv --model span-aed", "1 of 20"),
        ("predict damaged.forecog visits.csv", "damaged.forecog is not a forecog model, or is damaged"),
        ("predict visits.csv visits.csv", "visits.csv is not a forecog model"),
        ("validate absent.forecog visits.csv", "no such model file"),
        ("train visits.csv --model svr --set trajectory.months=0,24", "evaluated but not saved"),
        ("evaluate visits.csv --models span-imaging", "needs MRI volumes or radiomics"),
        ("evaluate visits.csv --folds 1", "folds = 1"),
        ("evaluate visits.csv --folds 16", "too many for the 60 eligible people"),
        ("train visits.csv --model cox --tune ktmnet.beta=1,2", "ktmnet, which is not being fitted"),
        ("evaluate visits.csv --set epochs", "not KEY=VALUE"),
        ("evaluate visits.csv --where age>200", "60 with facts outside: age>200"),
        ("evaluate visits.csv --shard 3/2", "not I/N"),
    ],
)
def test_one_message_and_exit_code_2(cli, folder, command, message):
    finished = cli(*command.split(), "-o", "out")
    assert (finished.code, finished.out) == (2, "")
    assert finished.err.count("Error") == 1
    assert message in finished.err
    assert not (folder / "out").is_file()
    assert not list(folder.glob("out/**/[!.]*"))


def test_a_mistyped_option_is_bad_input(cli, folder):
    assert cli("evaluate", "visits.csv", "--fodls", "3", "-o", "out").code == 2
