"""What a carrier carries: a beat, which says how its sender is doing, or one frame of a stream.

The first byte is the kind. A beat follows as JSON. A frame follows the 8 bytes that name its attempt and its offset in
the stream, a little-endian 64-bit integer.
"""

import struct
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict, Field

from fedomics.boundary.wire import FEWEST_FRAME_BYTES, FRAME_BYTES, HEADER_BYTES

_BEAT, _FRAME = b"B", b"F"
_PLACE = struct.Struct("<8sQ")
_FRAME_START = len(_FRAME) + _PLACE.size
_MOST_BEAT_BYTES = 1 << 14

MOST_BYTES = _FRAME_START + HEADER_BYTES + FRAME_BYTES
MOST_TEXT = 2000

Token = Annotated[str, Field(pattern="^([0-9a-f]{16})?$")]
Count = Annotated[int, Field(ge=0, lt=1 << 63)]


class Carrier(Protocol):
    """Posts packets between parties whose names it has authenticated."""

    def open(self, deliver: Callable[[str, bytes], None]) -> None:
        """From now on, call `deliver` with the sender and the bytes of each packet that arrives."""

    def post(self, peer: str, packet: bytes) -> None: ...

    def trouble(self) -> str:
        """Why there is no connection, if that is known. Raises if waiting cannot help."""

    def close(self) -> None: ...


class State(StrEnum):
    """All that a party can tell the hub beside its frames, and the hub a party beside its text."""

    READY = "ready"
    COMPARING = "comparing"  # the safety code
    DONE = "done"
    AWAY = "away"  # interrupted, and may be back
    DECLINED = "declined"
    DISTRUSTS = "distrusts"
    POLICY = "policy"
    FILES = "files"
    STUDY = "study"
    PROTOCOL = "protocol"
    FAILED = "failed"


class Beat(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    process: Token  # new each time that the sender starts
    number: Count
    to: Token  # the receiver's process, as far as the sender knows
    heard: Count  # the number of that process's latest beat
    attempt: Token  # empty between attempts
    frame_bytes: int = Field(ge=FEWEST_FRAME_BYTES, le=FRAME_BYTES)  # in that attempt, as the hub has set it
    received: Count  # bytes of the stream that have arrived without a gap
    consumed: Count  # and that have been read
    state: State
    text: str = Field(max_length=MOST_TEXT)  # the hub's account of the run; empty from a party


class Piece(NamedTuple):
    attempt: str
    offset: int
    frame: bytes


def pack(packet: Beat | Piece) -> bytes:
    if isinstance(packet, Beat):
        return _BEAT + packet.model_dump_json().encode()
    return b"".join([_FRAME, _PLACE.pack(bytes.fromhex(packet.attempt), packet.offset), packet.frame])


def unpack(packet: bytes) -> Beat | Piece:
    """Raises ValueError for anything else."""
    if packet[:1] == _BEAT and len(packet) <= _MOST_BEAT_BYTES:
        return Beat.model_validate_json(packet[1:])
    if packet[:1] == _FRAME and _FRAME_START + HEADER_BYTES <= len(packet) <= MOST_BYTES:
        attempt, offset = _PLACE.unpack_from(packet, len(_FRAME))
        return Piece(attempt.hex(), offset, packet[_FRAME_START:])
    raise ValueError("not a packet")
