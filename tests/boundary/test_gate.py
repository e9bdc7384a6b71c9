"""A site's gate, faced with a hub and methods that break the rules."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from fedomics.boundary import roster, wire
from fedomics.boundary.gate import Gate
from fedomics.boundary.ledger import Ledger
from fedomics.boundary.policy import Policy
from fedomics.boundary.releases import DEVIANCES, GROUP_SIZES, SCORES
from fedomics.boundary.sites import Influence
from fedomics.errors import PolicyError, ProtocolError, StoppedError
from fedomics.transport.memory import connect

TERMS = roster.Terms("digest", exact=False, compensated=False)
LENIENT = Policy(min_sites=1)


def open_gate(answer=lambda terms, me: (terms, [me])):
    hub, link = connect()
    ledger = Ledger({})
    with ThreadPoolExecutor(1) as thread:
        gate = thread.submit(Gate, link, "a", TERMS, LENIENT, ledger)
        wire.send_value([hub], wire.Kind.ROSTER, 0, answer(*wire.receive_value(hub, wire.Kind.HELLO, 0)))
        return gate.result(), hub, link, ledger


@pytest.mark.parametrize(
    ("release", "admitted", "message"),
    [
        (DEVIANCES, True, "not a declared release"),
        (replace(SCORES, resolution=2.0**-40), True, "not a declared release"),
        (SCORES, False, "before the policy"),
    ],
)
def test_nothing_leaves_unless_declared_and_admitted(release, admitted, message):
    gate, _, link, ledger = open_gate()
    gate.begin("step", [GROUP_SIZES, SCORES, replace(SCORES, resolution=2.0**-40)])
    if admitted:
        gate.weigh(Influence([], np.zeros(0), np.zeros(0)))
        gate.admit([])
    before = link.bytes_sent
    with pytest.raises(PolicyError, match=message):
        gate.sum(GROUP_SIZES.of([1]), release.of([1.0]))
    assert link.bytes_sent == before
    assert not ledger.entries


def test_the_ledger_is_written_before_anything_is_sent():
    gate, _, link, ledger = open_gate()
    gate.begin("step", [GROUP_SIZES])

    def broken(frame):
        raise ConnectionError

    link.send = broken
    with pytest.raises(ConnectionError):
        gate.sum(GROUP_SIZES.of([1, 2]))
    assert [(entry.release, entry.values) for entry in ledger.entries] == [("group-sizes", 2)]


@pytest.mark.parametrize(
    "answer",
    [
        lambda terms, me: (("other", *terms[1:]), [me]),
        lambda terms, me: (terms, [(me[0], "00" * 32, me[2])]),
        lambda terms, me: (terms, [me, ("b", *me[1:])]),
        lambda terms, me: (terms, [me, ("compensator", "11" * 32, 1)]),
    ],
)
def test_a_roster_that_does_not_fit_is_refused(answer):
    with pytest.raises(ProtocolError):
        open_gate(answer)


@pytest.mark.parametrize(
    ("frame", "error"),
    [
        (wire.header(wire.Kind.SHARED, 7) + bytes(8), ProtocolError),
        (wire.header(wire.Kind.MASKED, 1) + bytes(8), ProtocolError),
        (wire.header(wire.Kind.SHARED, 1) + bytes(9), ProtocolError),
        (b"", ProtocolError),
        (wire.STOP, StoppedError),
    ],
)
def test_a_frame_that_is_not_due_ends_the_run(frame, error):
    gate, hub, _, _ = open_gate()
    gate.begin("step", [GROUP_SIZES])
    hub.send(frame)
    with pytest.raises(error):
        gate.sum(GROUP_SIZES.of([1]))


def test_values_cross_the_wire_unchanged():
    large = np.random.default_rng(0).normal(size=(3, wire.FRAME_BYTES // 7)).T
    value = [(1.5, None, "é", float("inf")), np.array(3), np.empty((0, 2)), np.array([True, False]), large]
    one, other = connect()
    wire.send_value([one], wire.Kind.SHARED, 2, value)
    np.testing.assert_equal(wire.receive_value(other, wire.Kind.SHARED, 2), value)
