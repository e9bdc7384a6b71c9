"""Frames: a 16-byte header, then at most FRAME_BYTES of payload. Nothing is pickled.

The header is the format version, the kind, two zero bytes, then as little-endian 32-bit integers the round, the frame's
number in its message, and a tag for its release. A receiver always knows which header is due, and accepts no other.
"""

import json
import math
import operator
import struct
import zlib
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from fedomics.boundary.sites import AtHub
from fedomics.errors import ProtocolError, StoppedError

HUB = "the hub"
VERSION = 1
FRAME_BYTES = 1 << 19
FEWEST_FRAME_BYTES = 1 << 13
_ALL_FRAMES_BYTES = 1 << 23
_HEADER = struct.Struct("<BBxxIII")
HEADER_BYTES = _HEADER.size
_LENGTH = struct.Struct("<Q")
_MOST_BYTES = 1 << 32  # in one value
_MOST_OUTLINE_BYTES = 1 << 26  # parsed JSON takes many times its length
_DTYPES = {"f": "<f8", "i": "<i8", "b": "?"}


class Link(Protocol):
    """One end of an ordered, reliable connection between the hub and a party."""

    peer: str  # who is at the other end, for messages
    frame_bytes: int  # the payload of a full frame; the same on all of a run's links
    bytes_sent: int
    bytes_received: int

    def send(self, frame: bytes) -> None: ...

    def receive(self) -> bytes: ...


class Kind(IntEnum):
    HELLO = 1
    ROSTER = 2
    MASKED = 3
    SHARED = 4
    MASK_REQUEST = 5
    STOP = 6
    CLOSING = 7


def frame_bytes(parties: int) -> int:
    """Many parties send smaller frames, so that what the hub holds of them all does not grow with their number."""
    return min(max(_ALL_FRAMES_BYTES // parties // 1024 * 1024, FEWEST_FRAME_BYTES), FRAME_BYTES)


def header(kind: Kind, round_number: int, index: int = 0, release: str = "") -> bytes:
    return _HEADER.pack(VERSION, kind, round_number, index, zlib.crc32(release.encode()))


STOP = header(Kind.STOP, 0)  # all that the others learn when a party fails


def receive(link: Link, due: bytes, size: int | None = None) -> memoryview:
    frame = link.receive()
    if frame == STOP:
        raise StoppedError("another party ended the run")
    payload = memoryview(frame)[HEADER_BYTES:]
    if frame[:HEADER_BYTES] != due or len(payload) > FRAME_BYTES or size not in (None, len(payload)):
        raise ProtocolError(f"{link.peer} sent a frame that is malformed, replayed or out of order")
    return payload


def masked_frames(link: Link, round_number: int, release: str, count: int, bits: int) -> Iterator[tuple[bytes, slice]]:
    """How `count` values of a release are cut into frames: each one's header, and which values it carries."""
    per_frame = link.frame_bytes * 8 // bits
    for index, start in enumerate(range(0, count, per_frame)):
        yield header(Kind.MASKED, round_number, index, release), slice(start, min(start + per_frame, count))


def send_value(links: Iterable[Link], kind: Kind, round_number: int, value: object) -> None:
    """Send nested tuples and lists of plain values and arrays: a JSON outline, then the arrays' bytes."""
    arrays: list[np.ndarray] = []
    outline = json.dumps(_outline(value, arrays)).encode()
    pieces = [memoryview(outline), *(array.reshape(-1).view(np.uint8).data for array in arrays)]
    links = list(links)
    size = min((link.frame_bytes for link in links), default=FRAME_BYTES)
    payloads = (piece[at : at + size] for piece in pieces for at in range(0, len(piece), size))
    for link in links:
        link.send(header(kind, round_number) + _LENGTH.pack(len(outline)))
    for index, payload in enumerate(payloads, start=1):
        frame = header(kind, round_number, index) + payload
        for link in links:
            link.send(frame)


def receive_value(link: Link, kind: Kind, round_number: int, most_bytes: int = _MOST_BYTES) -> Any:
    (length,) = _LENGTH.unpack(receive(link, header(kind, round_number), _LENGTH.size))
    index, room = 0, most_bytes

    def fill(shape: list[int], dtype: str) -> np.ndarray:
        nonlocal index, room
        room -= math.prod(map(operator.index, shape)) * np.dtype(dtype).itemsize
        if room < 0 or length > _MOST_OUTLINE_BYTES:
            raise ProtocolError(f"{link.peer} announced a message that is too large")
        array = np.empty(shape, dtype)
        target = array.reshape(-1).view(np.uint8)
        for at in range(0, len(target), link.frame_bytes):
            index += 1
            piece = target[at : at + link.frame_bytes]
            piece[:] = receive(link, header(kind, round_number, index), len(piece))
        return array

    def rebuild(node: dict[str, Any]) -> object:
        if not node:
            return AtHub(None)
        return tuple(node["tuple"]) if "tuple" in node else fill(node["shape"], _DTYPES[node["kind"]])

    try:
        return json.loads(fill([length], "u1").tobytes(), object_hook=rebuild)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise ProtocolError(f"{link.peer} sent a message that is malformed") from None


def _outline(value: object, arrays: list[np.ndarray]) -> object:
    if isinstance(value, np.ndarray):
        arrays.append(np.asarray(value, _DTYPES[value.dtype.kind], order="C"))
        return {"kind": value.dtype.kind, "shape": value.shape}
    if isinstance(value, AtHub):
        return {}
    if isinstance(value, tuple):
        return {"tuple": [_outline(item, arrays) for item in value]}
    if isinstance(value, list):
        return [_outline(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value
