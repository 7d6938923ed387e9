"""Doing the same thing to many blocks, here or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

Result = TypeVar("Result")


def as_given(shared: Result) -> Result:
    """Return the argument.

    Submitted as a task, this puts data on a cluster in a way that survives the death of a worker.
    """
    return shared


@contextmanager
def spread(
    function: Callable[[Any, Any], Result], shared: Any, items: Sequence[Any], scheduler: str | None
) -> Iterator[Callable[[int], Result]]:
    """Yield a function that takes k and returns `function(shared, items[k])`.

    On a cluster, asking for one item starts the next few, so that results don't pile up unread.
    """
    if scheduler is None or not items:
        yield lambda k: function(shared, items[k])
        return
    from hookecho.core.support.cluster import cluster

    with cluster(scheduler) as client:
        there = client.submit(as_given, shared, pure=False)
        unstarted = dict.fromkeys(range(len(items)))
        started: dict[int, Any] = {}

        def result(k: int) -> Result:
            room = 2 * max(sum(client.nthreads().values()), 1) - len(started)
            for index in [k, *islice(unstarted, max(room, 0))]:
                if index not in started:
                    unstarted.pop(index, None)
                    started[index] = client.submit(function, there, items[index], pure=False)
            return started.pop(k).result()

        yield result
