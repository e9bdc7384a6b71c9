"""The hub's side of a session: it waits for everyone, tells them how far the run is, and says why it ended."""

from collections.abc import Callable, Iterable

from fedomics.boundary.wire import frame_bytes
from fedomics.errors import ProtocolError, StoppedError, StudyError
from fedomics.transport.packets import Carrier, State
from fedomics.transport.session import Patience, RestartError, Session, SessionLink, duration, new_token

_SLOW_SECONDS = 3.0  # after which everybody is told who is awaited
_LEAVE_SECONDS = 5.0
_MOST_NAMES = 8
_REFUSALS = {
    State.DECLINED: "declined the study",
    State.DISTRUSTS: "did not accept the other members' identities",
    State.POLICY: "refused the study under its policy. The reason is shown there",
    State.FILES: "has a problem with its files. The reason is shown there",
    State.STUDY: "found a fault in the study. The reason is shown there",
    State.PROTOCOL: "refused a message, or could not release a value. The reason is shown there",
    State.FAILED: "failed. The reason is shown there",
}


class HubSession(Session):
    def __init__(
        self, carrier: Carrier, parties: Iterable[str], patience: Patience, show: Callable[[str], None]
    ) -> None:
        super().__init__(carrier, parties, patience, show)
        self._attempt, self._progress = "", ""
        self._has_started = False

    def open_attempt(self) -> dict[str, SessionLink]:
        """Wait until everyone is here."""
        with self._changed:
            self._set_attempt("")
            self._wait(lambda: not self._in_state(State.AWAY, *_REFUSALS))
            self._set_attempt(new_token())
            self._has_started = True
            self.report("exchanging keys")
            return {name: SessionLink(self, name) for name in self._peers}

    def report(self, progress: str) -> None:
        self._progress = progress
        self._tell(progress)

    def wait_until_done(self) -> None:
        self.report("writing the results")
        for name, peer in self._peers.items():
            self._wait(lambda p=peer: p.state == State.DONE and p.latest.attempt == self._attempt, name)  # type: ignore[misc]

    def _watch(self, awaited: str | None, seconds: float) -> None:
        self._carrier.trouble()
        for state, refusal in _REFUSALS.items():
            if names := self._in_state(state):
                raise StoppedError(f"{_listed(names)} {refusal}.")
        away = self._in_state(State.AWAY)
        if seconds > self._patience.wait:
            late = f"{_listed(away)} did not join" if not self._attempt else f"{awaited} did not go on"
            raise StoppedError(f"{late} within {duration(self._patience.wait)}.")
        lost = [name for name, peer in self._peers.items() if peer.silence > self._patience.grace]
        if lost and self._has_started:
            raise StoppedError(f"{_listed(lost)} stayed away for {duration(self._patience.grace)}.")
        if not self._attempt:
            self._tell(
                f"waiting for {_listed(away)} to join ({len(self._peers) - len(away)} of {len(self._peers)} here)"
            )
        elif any(peer.stream is None for peer in self._peers.values()):
            raise RestartError
        elif away:
            self._tell(f"waiting up to {duration(self._patience.grace)} for {_listed(away)} to come back")
        elif comparing := self._in_state(State.COMPARING):
            self._tell(f"waiting for {_listed(comparing)} to compare the safety code")
        else:
            self._tell(f"{self._progress}, waiting for {awaited}" if seconds > _SLOW_SECONDS else self._progress)

    def _take_leave(self, error: BaseException | None) -> None:
        if isinstance(error, SystemExit):  # as after a crash, the parties wait for the hub to come back
            return
        if error is None:
            state, text = State.DONE, "finished"
        elif isinstance(error, StoppedError | ProtocolError | StudyError):
            state, text = State.FAILED, str(error)
        else:  # other messages can hold the coordinator's paths
            state, text = State.FAILED, f"the coordinator {'failed' if isinstance(error, Exception) else 'stopped it'}."
        with self._changed:
            here = [peer for peer in self._peers.values() if peer.state != State.AWAY and not peer.broke_protocol]
            self._say_last(state, text, here, _LEAVE_SECONDS)

    def _set_attempt(self, attempt: str) -> None:
        self._attempt = attempt
        for peer in self._peers.values():
            peer.open_stream(attempt, frame_bytes(len(self._peers)))

    def _in_state(self, *states: State) -> list[str]:
        return [name for name, peer in self._peers.items() if peer.state in states]

    def _tell(self, text: str) -> None:
        self.announce(State.READY, text)
        self._show(text)


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + f" and {more} more" * (more > 0)
