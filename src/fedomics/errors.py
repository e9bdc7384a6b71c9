"""The errors that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FedomicsError(Exception):
    """Something a user can put right. The message names the place, the rule and the fix."""


class StudyError(FedomicsError):
    """The study is malformed, or cannot be answered from the pooled samples. Every party may read it."""


class InputError(FedomicsError):
    """A site's files are at fault. The message may quote them, so it stays at that site."""


class PolicyError(FedomicsError):
    """A site's policy refuses the study. The message stays at that site."""


class ProtocolError(FedomicsError):
    """A frame or a value broke the rules of the secure sum."""


class StoppedError(FedomicsError):
    """Another party ended the run."""


@contextmanager
def located(place: str, kind: type[FedomicsError] = InputError) -> Iterator[None]:
    """An error of that kind in the block starts with the place, such as a file or a step."""
    try:
        yield
    except kind as error:
        raise kind(f"{place}: {error}") from None


def some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items for a message.

    >>> some("abcd", limit=2)
    "'a', 'b' and 2 more"
    """
    texts = [str(item) for item in items]
    shown = ", ".join(repr(text[:60]) for text in texts[:limit])
    return shown if len(texts) <= limit else f"{shown} and {len(texts) - limit} more"
