"""Carrying a study through to a run folder: resuming it, reusing it, or sharing it with other shards."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from forecog import files
from forecog.study.results import Results
from forecog.study.run import Run, RunFolder
from forecog.study.runner import OtherShardsPending, Runner


class Analysis(Protocol):
    """An `Evaluation`, a `Reproduction` or a `Validation`."""

    fingerprint: str

    def run(self, runner: Runner) -> Results: ...


def run_in_folder(analysis: Analysis, path: files.PathLike, runner: Runner, *, overwrite: bool = False) -> Run:
    """Raises `OtherShardsPending` if this is a shard and not the last to finish."""
    folder, shard = RunFolder(Path(path), analysis.fingerprint, overwrite), runner.shard
    if run := folder.finished():
        return run
    with ExitStack() as held:
        held.enter_context(runner.workers.held_to())
        sharded = shard.total > 1
        held.enter_context(files.locked(path, f".lock-{shard.index}-of-{shard.total}" if sharded else files.LOCK_NAME))
        if run := folder.finished():
            return run
        try:
            results = analysis.run(replace(runner, store=folder.fits))
        except OtherShardsPending:
            # Another shard may have written the results, and cleared the fits, while this one was counting them.
            if run := folder.finished():
                return run
            raise
        if sharded:
            held.enter_context(files.locked(path, wait=True))
        return folder.finished() or folder.write(results.files(), results.provenance())


def write_results(results: Results, path: files.PathLike, *, overwrite: bool = False) -> Run:
    folder = RunFolder(Path(path), results.fingerprint, overwrite)
    with files.locked(path):
        return folder.finished() or folder.write(results.files(), results.provenance())
