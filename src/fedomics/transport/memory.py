"""Links between threads of one process. They carry the same bytes that a network would."""

from queue import SimpleQueue
from threading import Semaphore


class MemoryLink:
    def __init__(self, inbox: SimpleQueue[bytes], outbox: SimpleQueue[bytes], turns: Semaphore | None) -> None:
        self._inbox, self._outbox, self._turns = inbox, outbox, turns
        self.bytes_sent = 0

    def send(self, frame: bytes) -> None:
        self.bytes_sent += len(frame)
        self._outbox.put(frame)

    def receive(self) -> bytes:
        if self._turns is None or not self._inbox.empty():
            return self._inbox.get()
        self._turns.release()
        try:
            return self._inbox.get()
        finally:
            self._turns.acquire()


def connect(turns: Semaphore | None = None) -> tuple[MemoryLink, MemoryLink]:
    """The two ends of a new link. A thread that holds one of the `turns` gives it up while it waits for a frame."""
    there: SimpleQueue[bytes] = SimpleQueue()
    back: SimpleQueue[bytes] = SimpleQueue()
    return MemoryLink(back, there, turns), MemoryLink(there, back, turns)
