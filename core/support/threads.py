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
    """For this thread alone, in PyTorch and in `in_threads`."""
    torch.get_num_threads()  # PyTorch sets a thread up on first use, which would undo the limit
    _openmp().limit(limits=count)  # OpenMP keeps this for each thread


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], stop: threading.Event | None = None
) -> Iterator[Result]:
    """`map`, on as many threads as PyTorch may use, with few results waiting at a time.

    A core to each block beats all cores on one block, since the steps between convolutions then
    run side by side as well. `stop` is set on the way out, for long work to check.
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
