"""Running an import's tasks, in this process or through Dask."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client

Mapper = Callable[[Callable[[Any, Any], Any], Iterable[Any], Any], Iterator[tuple[Any, Any]]]
"""Takes a function, tasks and a shared argument. It yields each task with `function(task, shared)`
as that is finished, or with None if the task killed every worker that tried it."""

KILLED = "killed every worker that read it; they may need more memory"
_WORTH_A_CLUSTER = 24  # tasks: starting the workers takes as long as about half as many
_MOST_WORKERS = 8  # unless more are asked for, since each takes up to a gigabyte


def in_this_process(
    function: Callable[[Any, Any], Any], tasks: Iterable[Any], shared: Any
) -> Iterator[tuple[Any, Any]]:
    """Do each task in turn. This is the simplest `Mapper`."""
    return ((task, function(task, shared)) for task in tasks)


def _through_dask(
    client: "Client", function: Callable[[Any, Any], Any], tasks: Iterator[Any], shared: Any
) -> Iterator[tuple[Any, Any]]:
    from distributed import KilledWorker, as_completed

    finished = as_completed(loop=client.loop)
    running: dict[object, Any] = {}

    def top_up() -> None:
        """Keep only a few tasks under way, so that memory doesn't grow with the job."""
        room = 2 * max(sum(client.nthreads().values()), 1) - len(running)
        for task in itertools.islice(tasks, max(room, 0)):
            future = client.submit(function, task, shared, pure=False)
            running[future.key] = task
            finished.add(future)

    top_up()
    for future in finished:
        task = running.pop(future.key)
        try:
            yield task, future.result()
        except KilledWorker:
            yield task, None
        future.release()
        top_up()


@contextmanager
def mapper(scheduler: str | None = None, workers: int | None = None) -> Iterator[Mapper]:
    """Yield a `Mapper`. Unless it is told otherwise, it starts workers only for a large job."""
    with ExitStack() as stack:

        @cache
        def client() -> "Client":
            from hookecho.core.support.cluster import cluster

            usual = min(os.cpu_count() or 1, _MOST_WORKERS)
            return stack.enter_context(cluster(scheduler, workers or usual))

        def run(
            function: Callable[[Any, Any], Any], tasks: Iterable[Any], shared: Any
        ) -> Iterator[tuple[Any, Any]]:
            tasks = iter(tasks)
            first = list(itertools.islice(tasks, _WORTH_A_CLUSTER))
            tasks = itertools.chain(first, tasks)
            is_large = len(first) == _WORTH_A_CLUSTER and (os.cpu_count() or 1) > 1
            is_shared_out = is_large if workers is None else workers > 1
            if first and (scheduler or is_shared_out):
                return _through_dask(client(), function, tasks, shared)
            return in_this_process(function, tasks, shared)

        yield run
