"""Links between threads of one process. They carry the same messages that a network would."""

from queue import SimpleQueue
from threading import Semaphore

from fedomics.boundary.wire import FRAME_BYTES, HUB


class MemoryLink:
    frame_bytes = FRAME_BYTES  # however many parties there are: with small frames, threads fight for the GIL

    def __init__(
        self, peer: str, inbox: SimpleQueue[bytes], outbox: SimpleQueue[bytes], turns: Semaphore | None
    ) -> None:
        self.peer, self.bytes_sent, self.bytes_received = peer, 0, 0
        self._inbox, self._outbox, self._turns = inbox, outbox, turns

    def send(self, frame: bytes) -> None:
        self.bytes_sent += len(frame)
        self._outbox.put(frame)

    def receive(self) -> bytes:
        if self._turns is None or not self._inbox.empty():
            frame = self._inbox.get()
        else:
            self._turns.release()
            try:
                frame = self._inbox.get()
            finally:
                self._turns.acquire()
        self.bytes_received += len(frame)
        return frame


def connect(party: str, turns: Semaphore | None = None) -> tuple[MemoryLink, MemoryLink]:
    """The hub's end of a new link, and the party's. A thread gives up its turn while it waits for a frame."""
    there: SimpleQueue[bytes] = SimpleQueue()
    back: SimpleQueue[bytes] = SimpleQueue()
    return MemoryLink(party, back, there, turns), MemoryLink(HUB, there, back, turns)
