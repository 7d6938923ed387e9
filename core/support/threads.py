"""Spreading blocks of storms over the cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def use_cores(count: int) -> None:
    """Limit the cores that PyTorch and `in_threads` use when they are called from this thread."""
    # PyTorch sets a thread up on first use, which would undo the limit if it came afterwards.
    torch.get_num_threads()
    _openmp().limit(limits=count)  # OpenMP keeps a separate limit for each thread.


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], stop: threading.Event | None = None
) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, using as many threads as PyTorch may use.

    A core to each block beats all cores on one block, since the steps between convolutions then
    run side by side as well. Only a few results wait at a time. `stop` is set when the caller stops
    reading, so that long work can check it and end early.
    """
    count = min(torch.get_num_threads(), len(items))
    if count < 2:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(count, "hookecho", use_cores, (1,))
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        if stop:
            stop.set()
        pool.shutdown(cancel_futures=True)
