"""Whatever a peer sends, the parser gives a value or a ProtocolError, in bounded memory."""

import json
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedomics.boundary import wire
from fedomics.errors import ProtocolError
from fedomics.transport.memory import connect

LIMIT = 1 << 16
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["f", "i", "b", "O", ""])
OUTLINES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.fixed_dictionaries({"tuple": inner})
        | st.fixed_dictionaries({"kind": inner, "shape": inner})
        | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
)


def parse(outline, *payloads, length=None):
    one, other = connect("north")
    announced = (len(outline) if length is None else length).to_bytes(8, "little")
    for index, payload in enumerate([announced, outline, *payloads]):
        other.send(wire.header(wire.Kind.SHARED, 1, index) + payload)
    other.send(b"the end")
    tracemalloc.start()
    try:
        return wire.receive_value(one, wire.Kind.SHARED, 1, LIMIT)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 16 * LIMIT


@settings(max_examples=500)
@given(OUTLINES.map(lambda outline: json.dumps(outline).encode()) | st.binary(), st.lists(st.binary(max_size=16)))
def test_any_message_is_read_or_refused(outline, payloads):
    with suppress(ProtocolError):
        parse(outline, *payloads)


@pytest.mark.parametrize(
    ("outline", "length", "message"),
    [
        (b"1", 1 << 60, "too large"),
        (b'{"kind": "f", "shape": [100000, 100000]}', None, "too large"),
        (b'{"kind": "f", "shape": [-1000000000]}', None, "malformed"),
        (b'{"kind": "f", "shape": ["x", 1000000000000]}', None, "malformed"),
        (b'{"kind": "O", "shape": [1]}', None, "malformed"),
        (b"[" * 10_000, None, "malformed"),
    ],
)
def test_a_message_that_claims_too_much_is_refused_with_its_sender(outline, length, message):
    with pytest.raises(ProtocolError, match=f"north .* {message}"):
        parse(outline, length=length)
