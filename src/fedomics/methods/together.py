"""Independent pieces of work that share their rounds."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeVar

import numpy as np

from fedomics.boundary.releases import Part
from fedomics.boundary.sites import Shared, Sites
from fedomics.errors import StoppedError

Answer = TypeVar("Answer")


def together(sites: Sites, tasks: Sequence[Callable[[Sites], Answer]]) -> list[Answer]:
    """Run the tasks in as many rounds as the longest takes.

    Each has a thread, but only one runs at a time and in a fixed order, so all parties make the same calls.
    """
    if len(tasks) == 1:
        return [tasks[0](sites)]
    everyone = waiting = [_Task(task, sites) for task in tasks]
    answers: Sequence[Any] = [None] * len(tasks)
    try:
        while waiting := [task for task, answer in zip(waiting, answers, strict=True) if task.resume(answer)]:
            answers = _one_round(sites, [task.request for task in waiting])
    finally:
        for task in everyone:
            task.end()
    return [task.answer for task in everyone]


def _one_round(sites: Sites, requests: Sequence[tuple[Callable[..., Any], Sequence[Part]]]) -> list[Any]:
    ends = list(accumulate(len(parts) for _, parts in requests))

    def each(*totals: np.ndarray) -> list[Any]:
        return [work(*totals[end - len(parts) : end]) for (work, parts), end in zip(requests, ends, strict=True)]

    return sites.sum_then(each, *(part for _, parts in requests for part in parts))


class _Task(Generic[Answer]):
    """`Sites` as one task sees it: a sum pauses the task until the others have reached theirs."""

    answer: Answer
    request: tuple[Callable[..., Any], Sequence[Part]]

    def __init__(self, task: Callable[[Sites], Answer], sites: Sites) -> None:
        self._sites = sites
        self._inbox: SimpleQueue[Any] = SimpleQueue()
        self._paused: SimpleQueue[bool | BaseException] = SimpleQueue()
        self._thread = Thread(target=self._run, args=[task], name="fedomics-task", daemon=True)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sites, name)

    def sum(self, *parts: Part) -> Sequence[np.ndarray]:
        return self.sum_then(lambda *totals: totals, *parts)

    def sum_then(self, work: Callable[..., Shared], *parts: Part) -> Shared:
        self.request = work, parts
        self._paused.put(True)
        if isinstance(answer := self._inbox.get(), StoppedError):
            raise answer
        return answer

    def resume(self, answer: Any) -> bool:
        """Whether it has paused again."""
        if self._thread.ident is None:
            self._thread.start()
        else:
            self._inbox.put(answer)
        if isinstance(paused := self._paused.get(), BaseException):
            raise paused
        return paused

    def end(self) -> None:
        self._inbox.put(StoppedError("another task failed"))

    def _run(self, task: Callable[[Sites], Answer]) -> None:
        try:
            self.answer = task(self)
            self._paused.put(False)
        except BaseException as error:
            self._paused.put(error)
