"""Running independent jobs on threads, processes or a Dask cluster, through one call."""

from forecog.workers.allowance import available_cpus, available_memory, release_freed_memory, share_freed_memory
from forecog.workers.jobs import LOCAL, Progress, Shard, Workers, by_blocks, by_columns, no_progress, side_by_side
from forecog.workers.threads import one_blas_thread, one_openmp_thread, stay_within_grant
