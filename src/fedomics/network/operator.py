"""The person who runs a party."""

import re
import select
import shutil
import sys
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TextIO

from fedomics.errors import FedomicsError, StoppedError
from fedomics.text import printable

RESTARTED = "A party has restarted. The study starts again, with new masks."

_LOOK_SECONDS = 0.2
_ROUND = re.compile(r" \(round \d+\)")


class _UnansweredError(FedomicsError):
    pass


class Operator(Protocol):
    is_there: bool  # to compare the safety code, once everyone has joined

    def tell(self, text: str) -> None: ...

    def show(self, status: str) -> None:
        """How the run stands now. Called often, and must not wait."""

    def approves(self, description: str) -> bool: ...

    def approves_anew(self, description: str) -> bool:
        """A study that adds to earlier ones. Only a person can approve that."""

    def has_compared(self, code: str, check_alive: Callable[[], None]) -> bool:
        """Whether the other members read out the same code. Call `check_alive` often: it raises once the run ends."""


class Terminal:
    """An `Operator` at standard input. `yes` approves the study, and leaves the safety code uncompared."""

    def __init__(self, yes: bool = False) -> None:
        self._yes, self._status, self._overwrite = yes, "", False
        self.is_there = not yes and sys.stdin is not None and sys.stdin.isatty()

    def tell(self, text: str) -> None:
        self.clear()
        _write(sys.stdout, text + "\n")

    def show(self, status: str) -> None:
        status, last = printable(status), self._status
        self._status = status
        if sys.stderr.isatty() and (status != last or not self._overwrite):
            self._overwrite = True
            _write(sys.stderr, f"\r\033[K{status[: shutil.get_terminal_size().columns - 1]}")
        elif not sys.stderr.isatty() and _is_news(status, last):
            _write(sys.stderr, _dated(status) + "\n")

    def clear(self) -> None:
        if self._overwrite:
            self._overwrite = False
            _write(sys.stderr, "\r\033[K")

    def approves(self, description: str) -> bool:
        self.tell(description + "\n")
        return self._yes or self._ask("Do you approve this study? No ends it for everyone.")

    def approves_anew(self, description: str) -> bool:
        self.tell(description + "\n")
        if self._yes:
            raise FedomicsError(
                "this needs a fresh approval, which --yes does not give. Nothing was sent. Run without it."
            )
        return self._ask("Do you approve that too? No ends the study for everyone.")

    def has_compared(self, code: str, check_alive: Callable[[], None]) -> bool:
        def wait_for_a_line() -> None:
            try:
                while not select.select([sys.stdin], [], [], _LOOK_SECONDS)[0]:
                    check_alive()
            except StoppedError:
                self.tell("")
                raise

        question = "Phone the other sites. Do they all read out this code? No ends the run for everyone."
        try:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # a key that was pressed while waiting is no answer
            return self._ask(question, wait_for_a_line)
        except (_UnansweredError, termios.error):
            raise KeyboardInterrupt from None  # the person has left, and may come back

    def _ask(self, question: str, wait: Callable[[], None] = lambda: None) -> bool:
        """There is no default: a stray key must neither release data nor end the run."""
        self.clear()
        while True:
            _write(sys.stdout, f"{question} [yes/no] ")
            wait()
            try:
                answer = input().strip().casefold()
            except (EOFError, OSError):
                raise _UnansweredError("nobody answered, and nothing was sent. Answer at a terminal.") from None
            if answer in ("y", "yes", "n", "no"):
                return answer.startswith("y")


class Log:
    """An `Operator` for a job, where nobody can be asked."""

    is_there = False

    def __init__(self, path: Path) -> None:
        self._path, self._status = path, ""
        path.parent.mkdir(0o700, exist_ok=True)

    def tell(self, text: str) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            print(_dated(text), file=file)

    def show(self, status: str) -> None:
        if _is_news(status, self._status):
            self.tell(printable(status))
        self._status = status

    def approves(self, description: str) -> bool:
        return False

    def approves_anew(self, description: str) -> bool:
        return False

    def has_compared(self, code: str, check_alive: Callable[[], None]) -> bool:
        return False


def _write(stream: TextIO, text: str) -> None:
    with suppress(OSError):  # the run goes on when its terminal is gone
        print(text, end="", file=stream, flush=True)


def _is_news(status: str, last: str) -> bool:
    return _ROUND.sub("", status) != _ROUND.sub("", last)


def _dated(text: str) -> str:
    return f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {text}"
