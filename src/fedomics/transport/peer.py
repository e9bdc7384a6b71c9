"""What one end of a connection knows of the other."""

import time

from fedomics.boundary.wire import FRAME_BYTES
from fedomics.transport.packets import Beat, Piece, State, unpack
from fedomics.transport.stream import Stream

BEAT_SECONDS = 1.0
_SILENCE_SECONDS = 10.0  # after which a peer counts as away
_MOST_PROCESSES = 1000


class Peer:
    """The caller holds a lock."""

    def __init__(self, own_process: str) -> None:
        self.latest: Beat | None = None
        self.heard_at = time.monotonic()
        self.stream: Stream | None = None
        self.broke_protocol = False
        self.beats = 0  # sent to it
        self._own_process = own_process
        self._earlier_processes: set[str] = set()
        self._next_beat, self._told_consumed = 0.0, 0

    @property
    def silence(self) -> float:
        return time.monotonic() - self.heard_at

    @property
    def state(self) -> State:
        """Only a beat that answers this process counts, so an old one cannot be played again."""
        if self.latest is None or self.latest.to != self._own_process:
            return State.AWAY
        lapsed = self.silence > _SILENCE_SECONDS and self.latest.state in (State.READY, State.COMPARING)
        return State.AWAY if lapsed else self.latest.state

    def has_heard(self, beat_number: int) -> bool:
        return self.latest is not None and self.latest.to == self._own_process and self.latest.heard >= beat_number

    def open_stream(self, attempt: str, frame_bytes: int = FRAME_BYTES) -> None:
        self.stream, self._told_consumed = Stream(attempt, frame_bytes) if attempt else None, 0
        self.beat_soon()

    def beat_soon(self) -> None:
        self._next_beat = 0.0

    def take(self, packet: bytes) -> None:
        try:
            content = unpack(packet)
            if isinstance(content, Beat):
                self._take_beat(content)
            elif self.stream and content.attempt == self.stream.attempt:
                self.stream.accept(content)
        except ValueError:
            self.broke_protocol = True

    def due(self, state: State, text: str) -> list[Beat | Piece]:
        stream = self.stream or Stream("")
        packets: list[Beat | Piece] = [*stream.due(self.beats)]
        if time.monotonic() >= self._next_beat or stream.consumed - self._told_consumed >= stream.frame_bytes:
            self.beats += 1
            pause = 0.2 if self.state == State.AWAY else BEAT_SECONDS  # to notice at once when it connects
            self._next_beat, self._told_consumed = time.monotonic() + pause, stream.consumed
            to, heard = (self.latest.process, self.latest.number) if self.latest else ("", 0)
            own = {"process": self._own_process, "number": self.beats, "to": to, "heard": heard}
            progress = {key: getattr(stream, key) for key in ("attempt", "frame_bytes", "received", "consumed")}
            packets.append(Beat.model_validate({**own, **progress, "state": state, "text": text}))
        return packets

    def _take_beat(self, beat: Beat) -> None:
        last = self.latest
        if beat.process in self._earlier_processes or (
            last and last.process == beat.process and beat.number <= last.number
        ):
            return
        if last and last.process != beat.process:
            if len(self._earlier_processes) >= _MOST_PROCESSES:
                raise ValueError("too many restarts")
            self._earlier_processes.add(last.process)
            self.open_stream("")
        if last is None or (last.process, last.to, last.state) != (beat.process, beat.to, beat.state):
            self.beat_soon()
        self.latest, self.heard_at = beat, time.monotonic()
        if self.stream and beat.attempt == self.stream.attempt and beat.to == self._own_process:
            self.stream.confirm(beat)
