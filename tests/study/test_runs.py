"""The run folder: what it holds, and that nothing finished is lost or stale, wherever the fits ran."""

import errno
import json
import os
import random
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import forecog
from forecog import InputError, files
from forecog.evaluation import cross_validation
from forecog.report.trial import TRIAL_FILES
from forecog.study import runner
from tests.synthetic import crowd

pytestmark = pytest.mark.usefixtures("without_figures")
COX = ("--task", "conversion", "--models", "cox", "--repeats", "2", "--set", "resamples=40")


def results_of(run):
    return {name: (run / name).read_bytes() for name in ("metrics.csv", "private/predictions.csv", "study.toml")}


def stored_fits(run):
    return sorted(run.glob("private/fits/*/[!.]*.safetensors"))


@pytest.fixture
def evaluate(cli, table, tmp_path):
    return lambda *more, run="run": cli("evaluate", table, *COX, *more, "-o", tmp_path / run)


@pytest.fixture
def unbroken(evaluate, tmp_path):
    assert evaluate(run="unbroken").code == 0
    return results_of(tmp_path / "unbroken")


@pytest.fixture
def fitted(monkeypatch):
    """The key of every fit made in this process."""
    keys = []

    def counting(fits):
        keys.extend(fit.key for fit in fits)
        return cross_validation.run_fits(fits)

    monkeypatch.setattr(runner, "run_fits", counting)
    return keys


def test_a_run_opens_with_the_same_results_as_the_api_gives(evaluate, table, tmp_path):
    finished = evaluate()
    assert str(tmp_path / "run/report.html") in finished.out
    run = forecog.open_run(tmp_path / "run")
    results = forecog.cross_validate(table, task="conversion", models="cox", repeats=2, settings={"resamples": 40})
    assert list(run.metrics) == ["model", "metric", "value", "low", "high", "protocol", "subgroup", "horizon"]
    pd.testing.assert_frame_equal(run.metrics, results.metrics)
    assert (run.held_out.forecasts["cox"][1].risk == results.held_out.forecasts["cox"][1].risk).all()
    assert run.held_out.examples.question == results.held_out.examples.question
    assert forecog.write_report(results, tmp_path / "run") == run.report
    headline = run.metrics[run.metrics[["protocol", "subgroup", "horizon"]].isna().all(axis=1)]
    assert not headline.duplicated(["model", "metric"]).any()
    assert not (tmp_path / "run/private/fits").exists()


def test_the_same_command_or_its_own_config_reuses_the_run(evaluate, cli, table, tmp_path, fitted):
    first = evaluate()
    fitted.clear()
    assert evaluate() == first
    assert cli("evaluate", table, "--config", tmp_path / "run/study.toml", "-o", tmp_path / "run") == first
    assert not fitted


@pytest.mark.parametrize("change", ["settings", "input"])
def test_a_changed_run_replaces_the_old_only_when_asked_and_reuses_nothing(evaluate, table, tmp_path, fitted, change):
    evaluate()
    before, count = results_of(tmp_path / "run"), len(fitted)
    (tmp_path / "run/notes.txt").write_text("mine")
    more = ("--seed", "1") if change == "settings" else ()
    if change == "input":
        files.write_csv(table, crowd(90).replace({"mmse": {27: 26}}))
    refused = evaluate(*more)
    assert (refused.code, "--overwrite" in refused.err) == (2, True)
    assert results_of(tmp_path / "run") == before
    assert evaluate(*more, "--overwrite").code == 0
    assert results_of(tmp_path / "run") != before
    assert len(fitted) == 2 * count
    assert (tmp_path / "run/notes.txt").read_text() == "mine"


def test_someone_elses_files_are_not_replaced(evaluate, tmp_path):
    files.write_text(tmp_path / "run/metrics.csv", "mine")
    assert evaluate().code == 2
    assert (tmp_path / "run/metrics.csv").read_text() == "mine"


def test_two_runs_cannot_share_a_folder(evaluate, tmp_path):
    with files.locked(tmp_path / "run"):
        refused = evaluate()
    assert (refused.code, "in use by another run" in refused.err) == (2, True)


def test_shards_add_up_to_the_same_run(evaluate, unbroken, tmp_path, fitted):
    for shard in ("3/3", "1/3"):
        assert "The last shard writes the results" in evaluate("--shard", shard).err
        assert not (tmp_path / "run/metrics.csv").exists()
    assert evaluate("--shard", "2/3").code == 0
    assert results_of(tmp_path / "run") == unbroken
    assert len(fitted) == len(set(fitted))


def test_a_cluster_and_one_thread_give_the_same_run(evaluate, unbroken, tmp_path, dask_scheduler):
    assert evaluate("--scheduler", dask_scheduler).code == evaluate("--nprocs", "1", run="one").code == 0
    assert results_of(tmp_path / "run") == results_of(tmp_path / "one") == unbroken


@pytest.mark.parametrize("writes", [3, 21, 25, 31])
def test_a_full_disk_loses_nothing_finished(evaluate, unbroken, tmp_path, fitted, monkeypatch, writes):
    allowed = iter(range(writes))

    def fsync(descriptor):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", fsync)
        failed = evaluate()
    assert (failed.code, "No space left" in failed.err) == (1, True)
    with pytest.raises(InputError, match="not a finished run"):
        forecog.open_run(tmp_path / "run")
    kept = {path.stem for path in stored_fits(tmp_path / "run")}
    fitted.clear()
    assert evaluate().code == 0
    assert len(kept) == min(writes, 20)
    assert not kept & set(fitted)
    assert results_of(tmp_path / "run") == unbroken


def test_an_old_run_stays_whole_until_its_replacement_is_ready(evaluate, tmp_path):
    evaluate()
    before = results_of(tmp_path / "run")
    evaluate("--seed", "1", "--overwrite", "--shard", "1/2")
    assert forecog.open_run(tmp_path / "run")
    assert results_of(tmp_path / "run") == before


def test_killed_and_interrupted_runs_resume_to_the_same_result(cli, table, tmp_path):
    arguments = ["evaluate", table, *COX, "--folds", "22", "-o"]
    run, moments = tmp_path / "run", random.Random(0)
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        wanted = len(stored_fits(run)) + moments.randint(1, 12)
        process = subprocess.Popen(
            [sys.executable, "-m", "forecog", *arguments, run], stderr=subprocess.PIPE, text=True
        )
        while len(stored_fits(run)) < wanted and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(stop)
        message = process.communicate()[1]
        assert "Traceback" not in message
        assert process.returncode == (130 if stop == signal.SIGINT else -stop)
        assert len(stored_fits(run)) >= wanted
        assert not (run / "provenance.json").exists()
    assert cli(*arguments, run).code == cli(*arguments, tmp_path / "unbroken").code == 0
    assert results_of(run) == results_of(tmp_path / "unbroken")


def test_a_newer_run_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "provenance.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match=r"run format 99.*Upgrade forecog"):
        forecog.open_run(tmp_path)


def test_replacing_a_run_deletes_nothing_outside_its_folder(evaluate, table, tmp_path):
    files.write_json(tmp_path / "run/provenance.json", {"format": 1, "files": ["../visits.csv", str(table)]})
    assert evaluate("--overwrite").code == 0
    assert table.exists()


@pytest.mark.parametrize("content", ["", "model;metric;value\ncox;c_index;0,8\n"])
def test_overwrite_mends_a_damaged_run(evaluate, unbroken, tmp_path, content):
    (tmp_path / "unbroken/metrics.csv").write_text(content)
    refused = evaluate(run="unbroken")
    assert (refused.code, "run it again with --overwrite" in refused.err) == (2, True)
    assert evaluate("--overwrite", run="unbroken").code == 0
    assert results_of(tmp_path / "unbroken") == unbroken


def test_a_replaced_run_takes_its_trial_plan_with_it_and_nothing_of_the_users(evaluate, tmp_path):
    trial = tmp_path / "run" / "trial"
    assert evaluate().code == 0
    for name in (*TRIAL_FILES, "notes.txt"):
        files.write_text(trial / name, "from the first run")
    assert evaluate("--seed", "1", "--overwrite").code == 0
    assert [path.name for path in trial.rglob("*")] == ["notes.txt"]
