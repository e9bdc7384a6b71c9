"""One pool of worker threads, shared by all parties in a process so that simulated sites do not crowd the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_BLOCK_CELLS = 100_000

WORKERS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_pool = ThreadPoolExecutor(WORKERS, thread_name_prefix="fedomics-worker")


def _renew_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(WORKERS, thread_name_prefix="fedomics-worker")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_pool)  # a forked child has the pool but none of its threads


def in_blocks(work: Callable[[slice], Answer], samples: int, features: int) -> list[Answer]:
    """Map `work` over runs of features that fit in a core's cache. The runs do not depend on the number of threads."""
    width = max(_BLOCK_CELLS // max(samples, 1), 64)
    return in_parallel(work, (slice(start, start + width) for start in range(0, max(features, 1), width)))


def in_parallel(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Map `work`, which should release the GIL and must not call this function, over the items."""
    listed = list(items)
    return list(_pool.map(work, listed)) if len(listed) > 1 else [work(item) for item in listed]
