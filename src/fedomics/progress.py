"""What the run is doing now, and how long each phase took."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.status import Status


class Progress:
    """On a terminal, one line that updates. Elsewhere, a line per phase once the run has lasted a while."""

    _PATIENCE = 2.0

    def __init__(self, visible: bool) -> None:
        self.seconds: dict[str, float] = {}
        self._visible, self._phase = visible, ""
        self._status: Status | None = None
        self._started = self._since = time.perf_counter()

    @contextmanager
    def showing(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self._visible and sys.stderr.isatty():
                from rich.console import Console

                self._status = stack.enter_context(Console(stderr=True).status(""))
            yield
            self.report("", 0)

    def report(self, phase: str, rounds: int = 0) -> None:
        now = time.perf_counter()
        if self._phase:
            self.seconds[self._phase] = self.seconds.get(self._phase, 0.0) + now - self._since
        if self._status is not None:
            from rich.text import Text

            self._status.update(Text(f"{phase} (round {rounds})" if rounds else phase))
        elif self._visible and phase and phase != self._phase and now - self._started > self._PATIENCE:
            print(f"[{now - self._started:5.1f} s] {phase}", file=sys.stderr, flush=True)
        self._phase, self._since = phase, now
