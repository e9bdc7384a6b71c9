"""The person who runs a party."""

import re
import shutil
import sys
import time
from pathlib import Path
from typing import Protocol

from fedomics.errors import FedomicsError
from fedomics.text import printable

_ROUND = re.compile(r" \(round \d+\)")


class Operator(Protocol):
    is_there: bool  # to compare the safety code, once everyone has joined

    def tell(self, text: str) -> None: ...

    def show(self, status: str) -> None:
        """How the run stands now. Called often, and must not wait."""

    def approves(self, description: str) -> bool: ...

    def has_compared(self, code: str) -> bool:
        """Whether the other members read out the same code."""


class Terminal:
    """An `Operator` at standard input. `yes` approves the study, and leaves the safety code uncompared."""

    def __init__(self, yes: bool = False) -> None:
        self._yes, self._status, self._overwrite = yes, "", False
        self.is_there = not yes and sys.stdin is not None and sys.stdin.isatty()

    def tell(self, text: str) -> None:
        self.clear()
        print(text, flush=True)

    def show(self, status: str) -> None:
        status, last = printable(status), self._status
        self._status = status
        if sys.stderr.isatty() and (status != last or not self._overwrite):
            self._overwrite = True
            print(f"\r\033[K{status[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True)
        elif not sys.stderr.isatty() and _is_news(status, last):
            print(_dated(status), file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._overwrite:
            self._overwrite = False
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def approves(self, description: str) -> bool:
        self.tell(description + "\n")
        return self._yes or self._ask("Do you approve this study? No ends it for everyone.")

    def has_compared(self, code: str) -> bool:
        return self._ask("Phone the other sites. Do they all read out this code? No ends the run for everyone.")

    def _ask(self, question: str) -> bool:
        """There is no default: a stray key must neither release data nor end the run."""
        self.clear()
        while True:
            try:
                answer = input(f"{question} [yes/no] ").strip().casefold()
            except EOFError:
                raise FedomicsError("nobody answered, and nothing was sent. Use a terminal, or --yes.") from None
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

    def has_compared(self, code: str) -> bool:
        return False


def _is_news(status: str, last: str) -> bool:
    return _ROUND.sub("", status) != _ROUND.sub("", last)


def _dated(text: str) -> str:
    return f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {text}"
