import csv
import errno
import io
import os
import subprocess
import sys
import threading

import pandas as pd
import pytest

from forecog import files
from forecog.errors import ForecogError, InputError


def interrupt_writing(path, error):
    with files.atomic(path) as partial:
        partial.write_text("half")
        raise error


def test_an_interrupted_write_leaves_the_old_file_and_no_litter(tmp_path):
    files.write_text(path := tmp_path / "new" / "result.txt", "old")
    with pytest.raises(KeyboardInterrupt):
        interrupt_writing(path, KeyboardInterrupt())
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(("code", "remedy"), [(errno.ENOSPC, "Free some space"), (errno.EROFS, "Choose another place")])
def test_a_failed_write_names_the_file_the_cause_and_the_remedy(tmp_path, code, remedy):
    with pytest.raises(ForecogError, match=f"result.txt cannot be written: {os.strerror(code)}. {remedy}"):
        interrupt_writing(tmp_path / "result.txt", OSError(code, os.strerror(code)))
    assert not list(tmp_path.iterdir())


def test_a_killed_writer_leaves_only_a_partial_file_and_frees_its_lock(tmp_path):
    script = """
import os, sys
from forecog import files
with files.locked(sys.argv[1]), files.atomic(sys.argv[1] + "/result.txt") as partial:
    partial.write_text("half")
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert len(list(tmp_path.glob("*result.txt"))) == 1
    assert not (tmp_path / "result.txt").exists()
    with files.locked(tmp_path):
        files.remove_partials(tmp_path)
    assert not list(tmp_path.glob("*result.txt"))


def test_a_different_result_is_replaced_only_when_asked(tmp_path):
    path = tmp_path / "result.csv"
    files.publish(path, b"first")
    files.publish(path, b"first")
    with pytest.raises(InputError, match="--overwrite"):
        files.publish(path, b"second")
    assert path.read_bytes() == b"first"
    files.publish(path, b"second", overwrite=True)
    assert path.read_bytes() == b"second"


def test_only_a_file_is_ever_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for target, kind in ((tmp_path, "a folder"), (pipe, "a device or a pipe")):
        with pytest.raises(InputError, match=kind):
            files.publish(target, b"result", overwrite=True)
    assert pipe.is_fifo()


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers():
    table = pd.DataFrame(
        {
            "=name": ["=1+1", "@SUM(A1)", None],
            "kind": pd.Categorical(["+a", "b", "b"]),
            "mixed": [-1.5, "-x", None],
            7: [-1, 2, 3],
        }
    )
    before = table.copy()
    assert list(csv.reader(io.StringIO(files.csv_bytes(table).decode()))) == [
        ["'=name", "kind", "mixed", "7"],
        ["'=1+1", "'+a", "-1.5", "-1"],
        ["'@SUM(A1)", "b", "'-x", "2"],
        ["", "b", "", "3"],
    ]
    pd.testing.assert_frame_equal(table, before)


def test_a_second_run_is_refused_or_waits_its_turn(tmp_path):
    turns = []

    def wait_for_turn():
        with files.locked(tmp_path, wait=True):
            turns.append("second")

    with files.locked(tmp_path):
        (second := threading.Thread(target=wait_for_turn)).start()
        with pytest.raises(InputError, match="in use by another run"), files.locked(tmp_path):
            pass
        second.join(timeout=0.2)
        turns.append("first")
    second.join()
    assert turns == ["first", "second"]


def test_a_file_cannot_be_a_run_folder(tmp_path):
    (path := tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"), files.locked(path):
        pass


def test_a_fingerprint_ignores_the_order_of_keys_and_nothing_else():
    assert files.fingerprint({"a": 1, "b": [1, 2]}) == files.fingerprint({"b": [1, 2], "a": 1})
    assert files.fingerprint({"a": 1, "b": [1, 2]}) != files.fingerprint({"a": 1, "b": [2, 1]})


def test_a_set_that_fails_or_is_refused_leaves_the_earlier_one_alone(tmp_path):
    def replace(text, *, overwrite, fails=False):
        with files.replacing_set(tmp_path, ["*/*.csv"], overwrite=overwrite, what="another set") as write:
            write(f"{text}/rows.csv", text.encode())
            if fails:
                raise KeyboardInterrupt

    def held():
        return [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.name != files.LOCK_NAME]

    replace("first", overwrite=False)
    replace("first", overwrite=False)
    with pytest.raises(InputError, match="already holds another set"):
        replace("second", overwrite=False)
    with pytest.raises(KeyboardInterrupt):
        replace("second", overwrite=True, fails=True)
    assert held() == ["first", "first/rows.csv"]
    replace("second", overwrite=True)
    assert held() == ["second", "second/rows.csv"]
