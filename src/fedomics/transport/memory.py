"""Links between threads of one process. They carry the same bytes that a network would."""

from queue import SimpleQueue


class MemoryLink:
    def __init__(self, inbox: SimpleQueue[bytes], outbox: SimpleQueue[bytes]) -> None:
        self._inbox, self._outbox = inbox, outbox
        self.bytes_sent = 0

    def send(self, frame: bytes) -> None:
        self.bytes_sent += len(frame)
        self._outbox.put(frame)

    def receive(self) -> bytes:
        return self._inbox.get()


def connect() -> tuple[MemoryLink, MemoryLink]:
    """The two ends of a new link."""
    there: SimpleQueue[bytes] = SimpleQueue()
    back: SimpleQueue[bytes] = SimpleQueue()
    return MemoryLink(back, there), MemoryLink(there, back)
