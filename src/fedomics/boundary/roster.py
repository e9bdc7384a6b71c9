"""The opening of a run: who takes part, in which study, and with which keys. None of it is about samples."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from fedomics.boundary import wire
from fedomics.boundary.masking import Masks
from fedomics.errors import ProtocolError

COMPENSATOR = "compensator"


class Terms(NamedTuple):
    """What all parties must already agree on."""

    study_digest: str
    exact: bool
    compensated: bool
    normalizations: int = 1  # different ones, among the steps that open scores


class Member(NamedTuple):
    name: str
    public_key: str
    min_group: int


@dataclass(frozen=True)
class Membership:
    masks: Masks
    names: list[str]  # of the sites
    min_group: int  # the strictest among the sites


def gather(links: Mapping[str, wire.Link], terms: Terms) -> int:
    """At the hub: hear from everyone, then tell everyone. Returns the strictest `min_group`."""
    members = []
    for name, link in links.items():
        their_terms, member = wire.receive_value(link, wire.Kind.HELLO, 0)
        if their_terms != terms or member[0] != name:
            raise ProtocolError(f"{name} has another study, or another name")
        members.append(member)
    wire.send_value(links.values(), wire.Kind.ROSTER, 0, (terms, sorted(members)))
    return max(Member(*member).min_group for member in members)


def join(link: wire.Link, name: str, terms: Terms, min_group: int) -> Membership:
    secret = X25519PrivateKey.generate()
    me = Member(name, secret.public_key().public_bytes_raw().hex(), min_group)
    wire.send_value([link], wire.Kind.HELLO, 0, (terms, me))
    their_terms, listed = wire.receive_value(link, wire.Kind.ROSTER, 0)
    members = [Member(*member) for member in listed]

    names = {member.name for member in members}
    distinct = len(names) == len({member.public_key for member in members}) == len(members)
    if their_terms != terms or me not in members or not distinct or (COMPENSATOR in names) != terms.compensated:
        raise ProtocolError("the hub's list of members does not fit this study")
    partners = {
        member.name: bytes.fromhex(member.public_key)
        for member in members
        if member != me and (not terms.compensated or COMPENSATOR in (name, member.name))
    }
    run_id = hashlib.sha256(repr((tuple(terms), listed)).encode()).digest()
    strictest = max(member.min_group for member in members)
    return Membership(Masks(name, secret, partners, run_id), sorted(names - {COMPENSATOR}), strictest)
