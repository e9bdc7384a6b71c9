"""A site's gate, faced with a hub and methods that break the rules."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from fedomics.boundary import roster, wire
from fedomics.boundary.compensator import compensate
from fedomics.boundary.gate import Gate
from fedomics.boundary.identity import Identity
from fedomics.boundary.ledger import Ledger
from fedomics.boundary.policy import Policy
from fedomics.boundary.releases import DEVIANCES, GROUP_SIZES, SCORES
from fedomics.boundary.sites import Influence
from fedomics.errors import PolicyError, ProtocolError, StoppedError
from fedomics.transport.memory import connect

TERMS = roster.Terms("digest", exact=False, compensated=False)
LENIENT = Policy(min_sites=1)


def open_gate(answer=lambda me: [me]):
    hub, link = connect("a")
    ledger = Ledger({})
    with ThreadPoolExecutor(1) as thread:
        gate = thread.submit(Gate, link, "a", TERMS, LENIENT, ledger, roster.Trust())
        wire.send_value([hub], wire.Kind.ROSTER, 0, answer(roster.Member(*wire.receive_value(hub, wire.Kind.HELLO, 0))))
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


def signed(name, masking_key="11" * 32, terms=TERMS, identity=None):
    identity = identity or Identity()
    member = roster.Member(name, identity.public, 1, masking_key)
    return member._replace(signature=identity.sign(member.statement(terms)))


def test_a_signed_roster_is_taken():
    assert open_gate(lambda me: [me, signed("b")])[0].names == ["a", "b"]


@pytest.mark.parametrize(
    "answer",
    [
        lambda me: [me, signed("b", terms=TERMS._replace(study_digest="other"))],
        lambda me: [me, signed("b")._replace(masking_key="22" * 32)],
        lambda me: [me, signed("b")._replace(min_group=0)],
        lambda me: [signed("a"), signed("b", "22" * 32)],
        lambda me: [me, signed("b", me.masking_key)],
        lambda me: [me, signed("b", "00" * 32)],
        lambda me: [me, signed("b"), signed("b", "22" * 32)],
        lambda me: [me, signed("b", identity=(same := Identity())), signed("c", "22" * 32, identity=same)],
        lambda me: [me, signed("compensator")],
        lambda me: [me, ("b",)],
        lambda me: None,
    ],
)
def test_a_roster_that_does_not_fit_is_refused(answer):
    with pytest.raises(ProtocolError):
        open_gate(answer)


def test_the_safety_code_covers_study_and_identities_and_survives_new_masking_keys():
    identity = Identity(bytes(32))
    code = roster.safety_code(TERMS, [signed("a", identity=identity)])
    assert code == roster.safety_code(TERMS, [signed("a", "22" * 32, identity=identity)])
    assert code != roster.safety_code(TERMS, [signed("a")])
    assert code != roster.safety_code(TERMS._replace(study_digest="other"), [signed("a", identity=identity)])


@pytest.mark.parametrize("asked", [[("raw-counts", 5)], [("scores", "5")], "scores"])
def test_the_compensator_masks_only_declared_releases(asked):
    hub, link = connect("compensator")
    terms = TERMS._replace(compensated=True)
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(compensate, link, terms, roster.Trust())
        members = [signed("a", terms=terms), wire.receive_value(hub, wire.Kind.HELLO, 0)]
        wire.send_value([hub], wire.Kind.ROSTER, 0, members)
        wire.send_value([hub], wire.Kind.MASK_REQUEST, 1, asked)
        with pytest.raises(ProtocolError, match="not declared"):
            done.result()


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
    one, other = connect("a")
    wire.send_value([one], wire.Kind.SHARED, 2, value)
    np.testing.assert_equal(wire.receive_value(other, wire.Kind.SHARED, 2), value)
