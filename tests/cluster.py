"""A real Dask scheduler and two worker processes on loopback."""

import pytest


def local_cluster(workers):
    distributed = pytest.importorskip("distributed")
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0", "allowed_failures": 0},
        memory_limit=0,
        silence_logs="CRITICAL",
    )


@pytest.fixture(scope="session")
def dask_scheduler():
    """The scheduler's address. Workers that die are started again, but Dask itself gives their jobs no second try."""
    with local_cluster(workers=2) as cluster:
        yield cluster.scheduler_address
