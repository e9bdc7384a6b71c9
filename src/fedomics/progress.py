"""What the run is doing now, and how long each phase took."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from numba.core import event

COMPILING = "Compiling the numerical kernels for this machine. This happens once, and takes a few seconds."


class Progress:
    """On a terminal, one line that updates. Elsewhere, a line per phase once the run has lasted a while."""

    _PATIENCE = 2.0

    def __init__(self, visible: bool) -> None:
        self.seconds: dict[str, float] = {}
        self._visible, self._phase, self._status = visible, "", None
        self._started = self._since = time.perf_counter()

    @contextmanager
    def showing(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self._visible and sys.stderr.isatty():
                from rich.console import Console

                self._status = stack.enter_context(Console(stderr=True).status(""))  # type: ignore[assignment]
            stack.enter_context(event.install_listener("numba:compile", _CompileNotice()))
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


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            print(COMPILING, file=sys.stderr, flush=True)
        self.said = True

    def on_end(self, _: object) -> None:
        pass
