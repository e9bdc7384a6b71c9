"""A run in the background, with the page as its `Operator`."""

import re
import secrets
import traceback
from collections.abc import Callable, Sequence
from threading import Condition, Thread
from typing import NamedTuple

from fedomics.errors import FedomicsError

_LOOK_SECONDS = 0.2
_CODE = "Safety code: "
_AWAITED = re.compile(r"waiting (?:up to .+? )?for (.+?)( and \d+ more)? to (join|come back|compare the safety code)")
_STEP = re.compile(r"step (\d+) of \d+")


class Question(NamedTuple):
    id: str  # an answer must name it, so that a double click cannot also answer the next
    kind: str
    text: str


class Job:
    is_there = True

    def __init__(self, work: Callable[["Job"], object]) -> None:
        self.state, self.status, self.problem, self.code = "running", "starting", "", ""
        self.messages: list[str] = []
        self.question: Question | None = None
        self.step = 0  # the one being taken, from 1
        self.is_stopping = False
        self._answer: bool | None = None
        self._changed = Condition()
        Thread(target=self._run, args=[work], name="fedomics-job", daemon=True).start()

    def tell(self, text: str) -> None:
        if text.startswith(_CODE):
            self.code = text.removeprefix(_CODE)
        else:
            self.messages.append(text)

    def show(self, status: str) -> None:
        if self.is_stopping:
            raise KeyboardInterrupt
        self.status = status
        if found := _STEP.match(status):
            self.step = int(found[1])

    def approves(self, description: str) -> bool:
        return self._ask("approval", description)

    def approves_anew(self, description: str) -> bool:
        return self._ask("second approval", description)

    def has_compared(self, code: str, check_alive: Callable[[], None]) -> bool:
        return self._ask("code", code, check_alive)

    def answer(self, question: str, yes: bool) -> None:
        with self._changed:
            if self.question and self.question.id == question:
                self.question, self._answer = None, yes
                self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self.is_stopping = True
            self._changed.notify_all()

    def presence(self, parties: Sequence[str]) -> dict[str, str]:
        """Where each party stands, as far as the hub's status tells."""
        if not (found := _AWAITED.match(self.status)):
            return dict.fromkeys(parties, "here" if self.code else "unknown")
        awaited = "comparing the code" if found[3].startswith("compare") else "awaited"
        others = "unknown" if found[2] else "here"
        return {name: awaited if name in found[1].split(", ") else others for name in parties}

    def _ask(self, kind: str, text: str, check_alive: Callable[[], None] = lambda: None) -> bool:
        with self._changed:
            self.question, self._answer = Question(secrets.token_hex(8), kind, text), None
            try:
                while not self._changed.wait_for(lambda: self._answer is not None or self.is_stopping, _LOOK_SECONDS):
                    check_alive()
            finally:
                self.question = None
            if self.is_stopping:
                raise KeyboardInterrupt
            return bool(self._answer)

    def _run(self, work: Callable[["Job"], object]) -> None:
        try:
            work(self)
        except KeyboardInterrupt:
            self.problem = "You stopped it."
        except FedomicsError as error:
            self.problem = str(error)
        except MemoryError:
            self.problem = "This computer has too little memory for the study."
        except Exception as error:
            traceback.print_exc()
            self.problem = f"fedomics has a fault: {error!r}. The window in which it was started has the details."
        self.state = "ended" if self.problem else "finished"
