"""One process's side of a run over a network.

A cut connection only delays a stream. When a process restarts, the attempt is over: everybody starts the study again,
with new keys. So no key or mask is ever stored, and none can be used twice.
"""

import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import TracebackType
from typing import NamedTuple, Self

from fedomics.errors import ProtocolError
from fedomics.transport.packets import MOST_TEXT, Carrier, State, pack
from fedomics.transport.peer import BEAT_SECONDS, Peer

_LOOK_SECONDS = BEAT_SECONDS / 4


class Patience(NamedTuple):
    wait: float = 24 * 3600  # seconds, for the others to join
    grace: float = 15 * 60  # for a party that has dropped out of a running study


class RestartError(Exception):
    """The attempt is over, and another may follow."""


class Session(ABC):
    def __init__(self, carrier: Carrier, peers: Iterable[str], patience: Patience, show: Callable[[str], None]) -> None:
        self._carrier, self._patience, self._show = carrier, patience, show
        self._process = new_token()
        self._peers = {name: Peer(self._process) for name in peers}
        self._state, self._text = State.READY, ""
        self._awake_at = time.monotonic()
        self._changed = threading.Condition()
        self._work, self._closing = threading.Event(), False
        self._poster = threading.Thread(target=self._post_until_closed, name="fedomics-poster", daemon=True)

    def __enter__(self) -> Self:
        self._carrier.open(self._deliver)
        self._poster.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            with suppress(KeyboardInterrupt):  # a second Ctrl-C means now
                self._take_leave(error)
        finally:
            self._closing = True
            self._work.set()
            self._poster.join(BEAT_SECONDS)
            self._carrier.close()

    def announce(self, state: State, text: str = "") -> None:
        with self._changed:
            if (self._state, self._text) != (state, text[:MOST_TEXT]):
                self._state, self._text = state, text[:MOST_TEXT]
                for peer in self._peers.values():
                    peer.beat_soon()
        self._work.set()

    @abstractmethod
    def _watch(self, awaited: str | None, seconds: float) -> None:
        """Show how things stand after so long a wait, and raise if there is no point in waiting longer."""

    @abstractmethod
    def _take_leave(self, error: BaseException | None) -> None: ...

    def _wait(self, ready: Callable[[], object], awaited: str | None = None) -> None:
        started = time.monotonic()
        self._work.set()
        with self._changed:
            while True:
                for name, peer in self._peers.items():
                    if peer.broke_protocol:
                        raise ProtocolError(f"{name} sent a packet that is malformed or too large")
                if ready():
                    return
                self._discount_sleep()
                self._watch(awaited, time.monotonic() - started)
                self._changed.wait(_LOOK_SECONDS)

    def _discount_sleep(self) -> None:
        """While this process was suspended, the others were not silent."""
        now, last, self._awake_at = time.monotonic(), self._awake_at, time.monotonic()
        if now - last > 2 * BEAT_SECONDS:
            for peer in self._peers.values():
                peer.heard_at = min(peer.heard_at + now - last, now)

    def _say_last(self, state: State, text: str, listeners: list[Peer], seconds: float) -> bool:
        """Returns whether they heard it in that time."""
        with self._changed:
            numbers = [peer.beats + 1 for peer in listeners]
            self.announce(state, text)
            return self._changed.wait_for(lambda: all(map(Peer.has_heard, listeners, numbers)), seconds)

    def _deliver(self, name: str, packet: bytes) -> None:
        if name in self._peers:
            with self._changed:
                self._peers[name].take(packet)
                self._changed.notify_all()
            self._work.set()

    def _post_until_closed(self) -> None:
        last = False
        while not last:
            self._work.wait(_LOOK_SECONDS)
            self._work.clear()
            last = self._closing
            with self._changed:
                self._discount_sleep()
                due = [(name, peer.due(self._state, self._text)) for name, peer in self._peers.items()]
            for name, packets in due:
                for packet in packets:
                    self._carrier.post(name, pack(packet))


class SessionLink:
    """A `Link` that lasts for one attempt."""

    def __init__(self, session: Session, peer: str) -> None:
        stream = session._peers[peer].stream
        assert stream is not None
        self.peer, self.frame_bytes, self.bytes_sent, self.bytes_received = peer, stream.frame_bytes, 0, 0
        self._session, self._stream = session, stream

    def send(self, frame: bytes) -> None:
        with self._session._changed:
            self._session._wait(lambda: self._stream.has_room(frame), self.peer)
            self._stream.put(frame)
        self.bytes_sent += len(frame)

    def receive(self) -> bytes:
        with self._session._changed:
            self._session._wait(self._stream.has_frame, self.peer)
            frame = self._stream.take()
        self.bytes_received += len(frame)
        return frame


def new_token() -> str:
    return secrets.token_hex(8)


def duration(seconds: float) -> str:
    """
    >>> duration(86400), duration(900), duration(3)
    ('24 hours', '15 minutes', '3 seconds')
    """
    size, unit = (3600, "hours") if seconds >= 7200 else (60, "minutes") if seconds >= 120 else (1, "seconds")
    return f"{seconds / size:.3g} {unit}"
