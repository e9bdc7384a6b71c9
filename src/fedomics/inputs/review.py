"""What checking a site's files finds. Checks go on after a problem, so that one round of mending is enough."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from fedomics.errors import InputError


@dataclass
class Review:
    """All of it may quote the files, so it stays at the site."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was left out, merged or chosen
    read: list[str] = field(default_factory=list)  # a line for each file
    _place: str = ""

    def problem(self, text: str) -> None:
        if (placed := f"{self._place}: {text}" if self._place else text) not in self.problems:
            self.problems.append(placed)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @contextmanager
    def at(self, place: str | None = None) -> Iterator[None]:
        """Problems inside are in this file. An `InputError` becomes one, and ends the block only."""
        outer, self._place = self._place, self._place if place is None else place
        try:
            yield
        except InputError as error:
            self.problem(str(error))
        finally:
            self._place = outer

    def stop_at_problems(self) -> None:
        if len(self.problems) == 1:
            raise InputError(self.problems[0])
        if self.problems:
            raise InputError(f"{len(self.problems)} problems\n{self.numbered()}")

    def numbered(self) -> str:
        return "\n".join(f"{n}. {text}".replace("\n", "\n ") for n, text in enumerate(self.problems, 1))
