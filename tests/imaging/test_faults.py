"""Whatever stops a run, nothing finished is lost, nothing half-written looks finished, and resuming mends it."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from forecog.imaging import job, process_scans
from forecog.imaging.derivatives import OutputFolder
from tests.imaging.conftest import COARSE, contents

# prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE): give up root's right to write anywhere.
OBEY_PERMISSIONS = "os.geteuid() == 0 and ctypes.CDLL(None).prctl(24, 1, 0, 0, 0) and sys.exit(77)"


@contextmanager
def started(scans, out, *options, before="pass"):
    """`before` runs in a launcher that then becomes the command, since forking beside JAX's threads can hang."""
    launcher = f"import ctypes, os, resource, sys; {before}; os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-m", "forecog", "mri", scans, out, "--voxel-size", "4", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", launcher, *command], start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def forget(out, *names):
    for name in names:
        shutil.rmtree(out / f"sub-{name}")
        (out / ".forecog" / f"sub-{name}.lock").unlink(missing_ok=True)
    for summary in ("features.csv", "qc.html"):
        (out / summary).unlink()


def assert_sound(out, finished):
    """Each file that is visible is the one an unbroken run writes, and each record has all its files."""
    visible = {name: digest for name, digest in contents(out).items() if ".partial-" not in name}
    assert visible.items() <= contents(finished).items()
    folder = OutputFolder(out)
    assert all(folder.is_whole(record.scan) for record in folder.records().values())


def assert_resumes(mri, scans, out, finished):
    assert_sound(out, finished)
    unfinished = 3 - len(OutputFolder(out).records())
    run = mri(scans, out)
    assert (run.code, f"({unfinished} in this run)" in run.out) == (0, True)
    assert contents(out) == contents(finished)


def test_a_run_can_die_at_any_write(mri, scans, out, finished, tmp_path, monkeypatch):
    """The folder as it is just before each rename is what a kill at that moment would leave."""
    forget(out, "a")
    moments, replace = [], Path.replace

    def copy_then_replace(partial, target):
        moments.append(shutil.copytree(out, tmp_path / str(len(moments))))
        return replace(partial, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_replace)
        mri(scans, out, "--nprocs", 1)
    assert len(moments) > 15
    for moment in moments:
        assert_sound(moment, finished)
    for moment in moments[::4]:
        assert_resumes(mri, scans, moment, finished)


def test_a_run_killed_at_a_random_moment_resumes(mri, scans, out, finished):
    forget(out, "b", "c")
    files_written = random.Random(1).randrange(1, 20)
    with started(scans, out, "--nprocs", "1") as run:
        wait_for(run, lambda: len(list(out.glob("sub-[bc]/anat/*"))) >= files_written)
        run.kill()
        run.communicate(timeout=60)  # Returns once the workers have followed their parent.
    assert_resumes(mri, scans, out, finished)


def test_a_killed_worker_costs_no_scan(scans, out, finished):
    forget(out, "b", "c")
    with started(scans, out, "--nprocs", "1") as run:
        wait_for(run, lambda: any(out.glob("sub-b/anat/*")))
        max(psutil.Process(run.pid).children(), key=lambda child: child.memory_info().rss).kill()
        assert run.wait(timeout=300) == 0
    assert contents(out) == contents(finished)


def test_a_scan_that_keeps_killing_its_worker_fails_alone(scans, out, monkeypatch):
    forget(out, "b", "c")
    monkeypatch.setattr(job, "run", lambda each: os._exit(1))
    batch = process_scans(scans, out, method=COARSE)
    assert (batch.rows, list(batch.failures)) == (1, ["sub-b", "sub-c"])
    assert "its worker died" in batch.failures["sub-b"]


def test_a_second_run_is_refused_and_ctrl_c_stops_the_first(mri, scans, out, finished):
    forget(out, "b", "c")
    with (
        OutputFolder(out).lock("sub-c"),
        started(scans, out, "--nprocs", "1") as first,
    ):  # The lock keeps it from finishing.
        wait_for(first, (out / ".forecog" / "sub-b.lock").exists)
        second = mri(scans, out)
        other_scans = mri(scans, out, "--participant-label", "a")
        os.killpg(first.pid, signal.SIGINT)
        _, said = first.communicate(timeout=60)
    assert (second.code, "in use by another run" in second.err) == (2, True)
    assert other_scans.code == 0
    assert (first.returncode, said) == (130, "Stopped. Finished work is kept, and the same command resumes it.\n")
    assert mri(scans, out).code == 0
    assert contents(out) == contents(finished)


def test_overlapping_runs_measure_a_scan_once(mri, scans, out, segmented):
    """The scan was finished by another run after this one had planned to measure it."""
    scan = OutputFolder(out).records()["sub-a"].scan
    assert job.run(job.ScanJob(scan, OutputFolder(out), COARSE, False, False, None, job.__version__)) is None
    assert not segmented


def test_a_full_disk_stops_the_run_and_blames_no_scan(mri, scans, out, finished):
    forget(out, "b")
    largest = max(file.stat().st_size for file in finished.glob("sub-b/anat/*"))
    with started(scans, out, before=f"resource.setrlimit(resource.RLIMIT_FSIZE, [{largest // 2}] * 2)") as run:
        _, said = run.communicate(timeout=300)
    assert (run.returncode, len(said.splitlines())) == (1, 1)
    assert "cannot be written: File too large. Free some space" in said
    assert not list(out.rglob(".partial-*"))
    assert_resumes(mri, scans, out, finished)


def test_a_read_only_folder_is_named_at_once(scans, tmp_path):
    (folder := tmp_path / "archive").mkdir(mode=0o555)
    with started(scans, folder, before=OBEY_PERMISSIONS) as run:
        _, said = run.communicate(timeout=60)
    if run.returncode == 77:
        pytest.skip("root cannot give up its privileges here")
    assert (run.returncode, list(folder.iterdir())) == (1, [])
    assert said.startswith(f"Error: {folder} cannot be written: Permission denied. Choose another place")
