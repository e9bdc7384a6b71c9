"""A site's or compensator's side of a session. It tells the hub a fixed state, and never a word of its own."""

from collections.abc import Callable

from fedomics.boundary.wire import HUB
from fedomics.errors import FedomicsError, InputError, PolicyError, ProtocolError, StoppedError, StudyError
from fedomics.text import printable
from fedomics.transport.packets import Carrier, State
from fedomics.transport.session import Patience, RestartError, Session, SessionLink, duration


class DeclinedError(FedomicsError):
    """The person at this party said no."""


class DistrustError(FedomicsError):
    """The members are not those that this party expects."""


_LEAVE_SECONDS = 3.0
_REPLACED_SECONDS = 8.0
_STATES = {
    DeclinedError: State.DECLINED,
    DistrustError: State.DISTRUSTS,
    PolicyError: State.POLICY,
    InputError: State.FILES,
    StudyError: State.STUDY,
    ProtocolError: State.PROTOCOL,
    StoppedError: State.AWAY,
    Exception: State.FAILED,
    BaseException: State.AWAY,
}


class PartySession(Session):
    def __init__(self, carrier: Carrier, patience: Patience, show: Callable[[str], None]) -> None:
        super().__init__(carrier, [HUB], patience, show)
        self.hub_was_told = False  # how this party left
        self._hub = self._peers[HUB]
        self._attempt, self._used = "", {""}
        self._ignored_since: float | None = None

    def open_attempt(self) -> SessionLink:
        """Wait until the hub has everyone."""
        with self._changed:
            self._attempt = ""
            self._hub.open_stream("")
            self.announce(State.READY)
            self._wait(lambda: self._offered() not in self._used)
            self._attempt = self._offered()
            self._used.add(self._attempt)
            assert self._hub.latest
            self._hub.open_stream(self._attempt, self._hub.latest.frame_bytes)
            return SessionLink(self, HUB)

    def wait_until_done(self) -> None:
        """Stay until everyone has the results: a site that restarts needs all the others."""
        self.announce(State.DONE)
        self._wait(lambda: self._hub.state == State.DONE)

    def check_alive(self) -> None:
        """Raise if the run has ended. For a party that is waiting for something else, such as its user."""
        beat = self._hub.latest
        if beat is not None and self._hub.state == State.FAILED:
            raise StoppedError(f"the run has ended: {printable(beat.text)}")

    def _offered(self) -> str:
        return self._hub.latest.attempt if self._hub.latest and self._hub.state == State.READY else ""

    def _watch(self, awaited: str | None, seconds: float) -> None:
        trouble, beat = self._carrier.trouble(), self._hub.latest
        self.check_alive()
        if beat is None or beat.to in ("", self._process):
            self._ignored_since = None
        elif self._ignored_since is None:
            self._ignored_since = self._hub.heard_at
        elif self._hub.heard_at - self._ignored_since > _REPLACED_SECONDS:
            raise StoppedError("another process has joined with this invitation, and has taken this one's place.")
        if self._attempt and (self._hub.stream is None or (beat and beat.attempt != self._attempt)):
            raise RestartError
        limit = self._patience.grace if len(self._used) > 1 else self._patience.wait
        if self._hub.silence > limit:
            raise StoppedError(f"the hub did not answer for {duration(limit)}{f': {trouble}' * bool(trouble)}")
        if beat is not None and not self._attempt and seconds > self._patience.wait and self._hub.state == State.READY:
            raise StoppedError(f"this party has left after {duration(seconds)}. The hub is {printable(beat.text)}.")
        if beat is None or trouble or self._hub.state == State.AWAY:
            self._show(f"waiting for the hub{f': {trouble}' * bool(trouble)}")
        elif beat.text:
            self._show(beat.text)

    def _take_leave(self, error: BaseException | None) -> None:
        if error is None or self._state == State.DONE or self._hub.state in (State.DONE, State.FAILED):
            return  # the beat that answers the hub's last is already due
        state = next(state for kind, state in _STATES.items() if isinstance(error, kind))
        if state != State.AWAY or self._hub.state != State.AWAY:
            self.hub_was_told = self._say_last(state, "", [self._hub], _LEAVE_SECONDS)
