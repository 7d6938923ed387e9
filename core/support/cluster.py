"""Dask clusters: the user's, or one process for each core of this computer."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from hookecho.core.support.errors import HookechoError

# Dask has its workers hand freed memory straight back to the system, which makes PyTorch fault
# every tensor in afresh. Here they keep it.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": 2**29, "MALLOC_MMAP_THRESHOLD_": 2**25}


@contextmanager
def cluster(scheduler: str | None = None, workers: int | None = None) -> Iterator[Client]:
    """Yield a client of the scheduler at an address, or of local single-threaded processes."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        if scheduler is None:
            environ = "distributed.nanny.pre-spawn-environ"
            stack.enter_context(dask.config.set({environ: dask.config.get(environ) | _KEEP_MEMORY}))
            local = LocalCluster(
                n_workers=min(workers or CPU_COUNT, CPU_COUNT),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            scheduler = stack.enter_context(local).scheduler_address
        try:
            client = Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HookechoError(
                f"no Dask scheduler answers at {scheduler}; check the address, as in tcp://host:8786"
            ) from error
        yield stack.enter_context(client)
