import os
import signal
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

from forecog.errors import ForecogError, InputError
from forecog.workers import Shard, Workers, allowance, available_cpus, available_memory, pools, side_by_side
from forecog.workers.threads import THREAD_VARIABLES, stay_within_grant
from tests.cluster import local_cluster

GIB = 2**30
GRANTS = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "OMP_NUM_THREADS")


@pytest.fixture(autouse=True)
def two_cpus(monkeypatch):
    monkeypatch.setattr("forecog.workers.jobs.available_cpus", lambda wanted=None: min(wanted or 2, 2))


@pytest.fixture(params=["serial", "threads", "processes", "cluster"])
def run(request):
    scheduler = request.getfixturevalue("dask_scheduler") if request.param == "cluster" else None
    workers = Workers(1 if request.param == "serial" else 2, scheduler)
    return lambda function, jobs, **options: workers.map(
        function, jobs, processes=request.param == "processes", **options
    )


def test_each_job_comes_back_with_its_own_result(run):
    jobs = [(len, "looks like a Dask task"), "ab", "ab", (1, 2, 3)]
    assert sorted(run(lambda job: len(job), jobs), key=str) == sorted(zip(jobs, [2, 2, 2, 3], strict=True), key=str)
    assert list(run(len, [])) == []


def test_a_jobs_error_reaches_the_caller(run):
    def refuse(job):
        raise InputError(f"job {job} is bad")

    with pytest.raises(InputError, match=r"job \d is bad"):
        list(run(refuse, [1, 2]))


@pytest.mark.parametrize("run", ["processes", "cluster"], indirect=True)
def test_a_job_that_kills_its_workers_is_the_only_one_lost(run):
    results = run(lambda job: os._exit(1) if job == 1 else job * 10, range(12), if_lost=lambda job: "lost")
    assert dict(results) == {job: "lost" if job == 1 else job * 10 for job in range(12)}


def test_a_job_whose_worker_is_killed_once_is_tried_again(tmp_path):
    def die_once(job):
        if job == 1 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return job

    assert dict(Workers(1).map(die_once, range(3), processes=True)) == {0: 0, 1: 1, 2: 2}
    assert (tmp_path / "died").exists()


def test_a_lost_job_is_an_error_only_after_the_others_finish():
    finished = {}
    with pytest.raises(ForecogError, match="running 1 of 3 jobs died"):
        finished.update(Workers(1).map(lambda job: job or os._exit(1), range(3), processes=True))
    assert finished == {1: 1, 2: 2}


@pytest.mark.parametrize("run", ["serial", "threads", "processes"], indirect=True)
def test_workers_share_the_cpus_with_blas(run):
    def blas_threads(job):
        np.eye(2) @ np.eye(2)
        return max(
            (library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"), default=1
        )

    before = threadpool_info()
    assert dict(run(blas_threads, range(2))) == {0: 1, 1: 1}
    assert threadpool_info() == before


@pytest.mark.parametrize("run", ["serial", "threads"], indirect=True)
def test_a_job_starts_no_threads_beyond_its_share(run):
    def elsewhere(job):
        inner = dict(Workers().map(lambda job: threading.get_ident(), "ab"))
        return {*inner.values(), *side_by_side([threading.get_ident] * 2)} - {threading.get_ident()}

    assert dict(run(elsewhere, range(2))) == {0: set(), 1: set()}
    assert Workers().cpus == 2


def test_no_more_jobs_run_at_once_than_fit_in_memory(monkeypatch):
    monkeypatch.setattr("forecog.workers.jobs.available_memory", lambda: 3 * GIB)
    both_running = threading.Barrier(2, timeout=60)
    assert sorted(dict(Workers(8).map(lambda job: both_running.wait(), "ab", memory=GIB)).values()) == [0, 1]
    threads = dict(Workers(8).map(lambda job: threading.get_ident(), "ab", memory=2 * GIB))
    assert set(threads.values()) == {threading.get_ident()}


@pytest.fixture
def big_node(monkeypatch, tmp_path):
    monkeypatch.setattr(allowance, "visible_cpus", lambda: 64)
    monkeypatch.setattr(allowance, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(allowance, "_CGROUPS", tmp_path)
    for name in GRANTS:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("big_node")
@pytest.mark.parametrize(
    ("variables", "wanted", "cpus"),
    [
        ({}, None, 64),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "8"}, 16, 4),
        ({"SLURM_CPUS_ON_NODE": "8"}, None, 8),
        ({"SLURM_CPUS_ON_NODE": "128"}, None, 64),
        ({"OMP_NUM_THREADS": "3,2"}, None, 3),
        ({"OMP_NUM_THREADS": "1", "SLURM_CPUS_ON_NODE": "8"}, 16, 8),
        ({"OMP_NUM_THREADS": "", "SLURM_CPUS_PER_TASK": "many", "SLURM_CPUS_ON_NODE": "0"}, None, 64),
    ],
)
def test_the_environment_narrows_the_cpus(monkeypatch, variables, wanted, cpus):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert available_cpus(wanted) == cpus


# Some libraries are loaded before the jobs start, and the rest inside them.
POOL_SIZES = """
import numpy, pyarrow, threadpoolctl
from forecog.workers import Workers

def sizes(job):
    import numba, scipy.linalg
    pools = [library["num_threads"] for library in threadpoolctl.threadpool_info()]
    return {*pools, numba.config.NUMBA_NUM_THREADS, pyarrow.cpu_count()}

print(dict(Workers().map(sizes, [0]))[0])
"""
XLA_THREADS = """
import pathlib, sys
from forecog.cli import main

sys.argv[1:] = ["--version"]
try:
    main()
except SystemExit:
    import jax
    jax.devices()
    print(sum("XLAEigen" in path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")))
"""


@pytest.mark.skipif(sys.platform != "linux" or allowance.visible_cpus() < 2, reason="needs Linux and a CPU to spare")
@pytest.mark.parametrize(
    ("script", "grant", "printed"),
    [(POOL_SIZES, "SLURM_CPUS_PER_TASK", "{1}"), (XLA_THREADS, "SLURM_CPUS_ON_NODE", "1")],
    ids=["python", "command"],
)
def test_libraries_stay_within_a_grant_of_one_cpu(script, grant, printed):
    unlimited = {name: value for name, value in os.environ.items() if name not in THREAD_VARIABLES}
    output = subprocess.check_output([sys.executable, "-c", script], env=unlimited | {grant: "1"}, text=True)
    assert output.splitlines()[-1] == printed


@pytest.mark.usefixtures("big_node")
def test_xla_has_a_thread_for_each_worker_that_is_asked_for(monkeypatch):
    monkeypatch.setattr("forecog.workers.threads.visible_cpus", lambda: 64)
    monkeypatch.setattr(os, "environ", dict.fromkeys(THREAD_VARIABLES, "1"))
    for workers, threads in (None, "1"), (8, "8"):
        stay_within_grant(workers)
        assert os.environ["PJRT_NPROC"] == threads


def test_slurm_narrows_the_allowance(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "30")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")
    assert (available_cpus(), available_memory()) == (1, 30 * 2**20)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "20")
    assert available_memory() == 20 * 2**20


@pytest.mark.usefixtures("big_node")
@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "5000", "job/cpu.max": "250 100"}),
        (
            "4:memory:/job\n1:cpu,cpuacct:/job\n0::/",
            {"memory/job/memory.limit_in_bytes": "5000"}
            | {"cpu/job/cpu.cfs_quota_us": "300", "cpu/job/cpu.cfs_period_us": "100"}
            | {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"},
        ),
        ("0::/job", {"memory.max": "5000", "cpu.max": "300 100", "job/cpu.max": "max 100"}),
    ],
)
def test_cgroups_narrow_the_allowance(tmp_path, membership, limits):
    for name, text in {"own": membership, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (available_cpus(), available_memory()) == (3, 5000)


# No `if __name__ == "__main__"` guard, as in most users' scripts.
ENDLESS_JOBS = """
import os, sys, time
from forecog.workers import Workers

def work(job):
    print(os.getpid(), flush=True)
    time.sleep(600)

try:
    list(Workers(1).map(work, range(3), processes=True))
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("ctrl_c", [True, False], ids=["ctrl-c", "kill"])
def test_workers_stop_with_their_parent(tmp_path, ctrl_c):
    (script := tmp_path / "script.py").write_text(ENDLESS_JOBS)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, script], start_new_session=True, **pipes) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        os.killpg(parent.pid, signal.SIGINT) if ctrl_c else parent.kill()
        later_jobs, errors = parent.communicate(timeout=60)  # Returns once the worker has let go of the pipes.
    assert not later_jobs
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
    if ctrl_c:
        assert (parent.returncode, errors) == (130, "")


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ForecogError, match=r"forecog\[cluster\]"):
        list(Workers(scheduler="unused").map(abs, [1]))


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(pools, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            list(Workers(scheduler=address).map(abs, [1]))


def test_a_scheduler_that_goes_away_is_named(monkeypatch):
    monkeypatch.setattr(pools, "CONNECT_SECONDS", 3)
    cluster = local_cluster(workers=0)

    def close_once_jobs_arrive():
        while not cluster.scheduler.tasks:
            time.sleep(0.05)
        cluster.close()

    threading.Thread(target=close_once_jobs_arrive, daemon=True).start()
    with pytest.raises(ForecogError, match="went away"):
        list(Workers(scheduler=cluster.scheduler_address).map(abs, [1]))


def test_shards_cover_every_job_once():
    parts = [Shard.parse(f"{index}/4").select(range(10)) for index in (1, 2, 3, 4)]
    assert sorted(job for part in parts for job in part) == list(range(10))
    assert [len(part) for part in parts] == [3, 3, 2, 2]


@pytest.mark.parametrize("text", ["0/4", "5/4", "2", "a/b", "-1/4", "1/0", ""])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(InputError, match="is not I/N"):
        Shard.parse(text)


def test_no_workers_is_refused():
    with pytest.raises(InputError, match="Give 1 or more"):
        Workers(0)
