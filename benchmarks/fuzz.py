"""Fuzz the parsers of packets, messages and rosters, guided by coverage. Needs `pip install atheris`.

python -m benchmarks.fuzz -max_total_time=120
"""

import sys
from contextlib import suppress

import atheris
import numpy as np

with atheris.instrument_imports(include=["fedomics.boundary", "fedomics.transport"]):
    from fedomics.boundary import roster, wire
    from fedomics.transport.memory import connect
    from fedomics.transport.packets import Piece, State, pack
    from fedomics.transport.peer import Peer
    from fedomics.transport.stream import WINDOW

from fedomics.errors import ProtocolError, StoppedError

ATTEMPT, TERMS = "a" * 16, roster.Terms("study", False, False)


def sound_frames(kind: wire.Kind, value: object) -> list[bytes]:
    one, other = connect("site")
    wire.send_value([one], kind, 0, value)
    frames = []
    while other.bytes_received < one.bytes_sent:
        frames.append(other.receive())
    return frames


SHARED = sound_frames(wire.Kind.SHARED, [(1.5, "x", None), np.zeros((2, 3)), np.ones(2, bool), (np.arange(2),)])
HELLO = sound_frames(wire.Kind.HELLO, roster.Member("site", "11" * 32, 5, "22" * 32, "", "33" * 64))
PACKETS = [
    *map(pack, Peer("1" * 16).due(State.READY, "")),
    *(pack(Piece(ATTEMPT, at, bytes(16))) for at in (0, 32, 16)),
]


def damaged(sound: list[bytes], source: atheris.FuzzedDataProvider) -> list[bytes]:
    """Random bytes would never pass the first header, so splice them into sound ones."""
    pieces = [*sound]
    while source.remaining_bytes():
        which = source.ConsumeIntInRange(0, len(pieces) - 1)
        at, cut = source.ConsumeIntInRange(0, len(pieces[which])), source.ConsumeIntInRange(0, 12)
        pieces[which] = (
            pieces[which][:at] + source.ConsumeBytes(source.ConsumeIntInRange(0, 24)) + pieces[which][at + cut :]
        )
    return pieces


def one_input(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    target, mend_length = source.ConsumeIntInRange(0, 2), source.ConsumeBool()
    if target == 0:
        peer = Peer("2" * 16)
        peer.open_stream(ATTEMPT)
        for packet in damaged(PACKETS, source):
            peer.take(packet)
        assert peer.stream is None or peer.stream.received <= WINDOW
        return
    frames = damaged(SHARED if target == 1 else HELLO, source)
    if mend_length:
        frames[0] = frames[0][: wire.HEADER_BYTES] + max(len(frames[1]) - wire.HEADER_BYTES, 0).to_bytes(8, "little")
    hub, site = connect("site")
    for frame in [*frames, b""]:
        site.send(frame)
    with suppress(ProtocolError, StoppedError):
        wire.receive_value(hub, wire.Kind.SHARED, 0, 1 << 20) if target == 1 else roster.gather({"site": hub}, TERMS)


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
