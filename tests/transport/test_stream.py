"""Two peers over a carrier that does its worst."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedomics.boundary.wire import FRAME_BYTES
from fedomics.transport.packets import MOST_BYTES, Beat, Piece, State, pack
from fedomics.transport.peer import Peer
from fedomics.transport.stream import WINDOW

ATTEMPT = "a" * 16


def due(peer):
    peer.beat_soon()
    return [pack(packet) for packet in peer.due(State.READY, "")]


def acquainted():
    one, other = Peer("1" * 16), Peer("2" * 16)
    for sender, receiver in [(one, other), (other, one)] * 2:
        receiver.take(due(sender)[0])
    one.open_stream(ATTEMPT)
    other.open_stream(ATTEMPT)
    return one, other


@given(st.integers(0), st.sampled_from([0, 0.1, 0.6]))
def test_frames_arrive_once_and_in_order_whatever_is_lost_repeated_or_reordered(seed, loss):
    chance = random.Random(seed)
    sender, receiver = acquainted()
    frames = [bytes([number]) * chance.choice([16, 1000, FRAME_BYTES]) for number in range(30)]
    waiting, got, flying = frames[::-1], [], []
    for _ in range(2000):
        while waiting and sender.stream.has_room(waiting[-1]):
            sender.stream.put(waiting.pop())
        for source, sink in [(sender, receiver), (receiver, sender)]:
            flying += [(sink, p) for p in due(source) if chance.random() >= loss for _ in range(chance.randint(1, 2))]
        chance.shuffle(flying)
        while len(flying) > 3:
            sink, packet = flying.pop()
            sink.take(packet)
        if receiver.stream.has_frame():
            got.append(receiver.stream.take())
        assert receiver.stream.received - receiver.stream.consumed <= WINDOW
        if len(got) == len(frames):
            break
    assert got == frames
    assert not sender.broke_protocol
    assert not receiver.broke_protocol


def test_a_slow_link_is_not_flooded():
    sender, receiver = acquainted()
    sender.stream.put(bytes(100))
    queued = []
    for _ in range(20):
        queued += due(sender)
        sender.take(due(receiver)[0])
    assert sum(packet[:1] == b"F" for packet in queued) == 1


def test_packets_of_an_earlier_attempt_or_process_change_nothing():
    sender, receiver = acquainted()
    sender.stream.put(bytes(100))
    old = due(sender)
    receiver.take(due(Peer("3" * 16))[0])
    assert receiver.stream is None
    receiver.open_stream("b" * 16)
    for packet in old:
        receiver.take(packet)
    assert receiver.latest.process == "3" * 16
    assert not receiver.stream.has_frame()


@pytest.mark.parametrize(
    "packets",
    [
        [b""],
        [b"B" + b" " * MOST_BYTES],
        [pack(Piece(ATTEMPT, 0, bytes(MOST_BYTES)))],
        [pack(Piece(ATTEMPT, WINDOW, bytes(16)))],
        [pack(Piece(ATTEMPT, offset, bytes(FRAME_BYTES))) for offset in range(1, 6)],
    ],
)
def test_packets_beyond_the_bounds_break_the_protocol(packets):
    _, receiver = acquainted()
    for packet in packets:
        receiver.take(packet)
    assert receiver.broke_protocol


def test_a_peer_cannot_confirm_what_was_never_sent():
    sender, receiver = acquainted()
    beat = Beat.model_validate_json(due(receiver)[0][1:])
    sender.take(pack(beat.model_copy(update={"received": 5, "consumed": 5})))
    assert sender.broke_protocol


@settings(max_examples=300)
@given(st.integers(0, 200), st.binary(max_size=8), st.integers(0, 8), st.booleans())
def test_a_damaged_packet_never_raises_or_invents_a_frame(at, junk, cut, is_beat):
    sender, receiver = acquainted()
    sender.stream.put(bytes(100))
    packet = due(sender)[is_beat]
    receiver.take(packet[:at] + junk + packet[at + cut :])
    assert receiver.stream is None or receiver.stream.received <= (0 if is_beat else 100 + len(junk))
