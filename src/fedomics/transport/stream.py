"""Frames in order, each exactly once and in bounded memory, over a carrier that promises none of that.

A lost frame is sent again as the very same bytes. Nothing is masked a second time.
"""

from collections import deque
from dataclasses import dataclass

from fedomics.boundary.wire import FRAME_BYTES
from fedomics.transport.packets import Beat, Piece

FRAMES_AHEAD = 4  # of what its peer has read: how far a sender may be
WINDOW = FRAMES_AHEAD * FRAME_BYTES  # the widest


@dataclass
class _Outgoing:
    piece: Piece
    posted: int | None = None  # the number of the sender's last beat at that time


class Stream:
    """Both directions of one link in one attempt. The caller holds a lock."""

    def __init__(self, attempt: str, frame_bytes: int = FRAME_BYTES) -> None:
        self.attempt, self.frame_bytes, self._window = attempt, frame_bytes, FRAMES_AHEAD * frame_bytes
        self.sent = self.received = self.consumed = 0
        self._unconfirmed: deque[_Outgoing] = deque()
        self._read_by_peer = 0
        self._arrived: dict[int, bytes] = {}
        self._held = 0

    def has_room(self, frame: bytes) -> bool:
        return self.sent + len(frame) <= self._read_by_peer + self._window

    def put(self, frame: bytes) -> None:
        self._unconfirmed.append(_Outgoing(Piece(self.attempt, self.sent, frame)))
        self.sent += len(frame)

    def due(self, beats: int) -> list[Piece]:
        waiting = [outgoing for outgoing in self._unconfirmed if outgoing.posted is None]
        for outgoing in waiting:
            outgoing.posted = beats
        return [outgoing.piece for outgoing in waiting]

    def confirm(self, beat: Beat) -> None:
        """A frame is lost if two later beats overtook it. A timer would flood a link that is only slow."""
        if not beat.consumed <= beat.received <= self.sent:
            raise ValueError("more is confirmed than was sent")
        self._read_by_peer = max(self._read_by_peer, beat.consumed)
        while self._unconfirmed and self._unconfirmed[0].piece.offset < beat.received:
            self._unconfirmed.popleft()
        for outgoing in self._unconfirmed:
            if outgoing.posted is not None and beat.heard >= outgoing.posted + 2:
                outgoing.posted = None

    def accept(self, piece: Piece) -> None:
        if piece.offset < self.received or piece.offset in self._arrived:
            return
        self._held += len(piece.frame)
        if self._held > self._window or piece.offset + len(piece.frame) > self.consumed + self._window:
            raise ValueError("a frame is outside the window")
        self._arrived[piece.offset] = piece.frame
        while self.received in self._arrived:
            self.received += len(self._arrived[self.received])

    def has_frame(self) -> bool:
        return self.consumed < self.received

    def take(self) -> bytes:
        frame = self._arrived.pop(self.consumed)
        self.consumed += len(frame)
        self._held -= len(frame)
        return frame
