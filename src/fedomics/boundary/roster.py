"""The opening of a run: who takes part, in which study, and with which keys. None of it is about samples."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from fedomics.boundary import wire
from fedomics.boundary.identity import Identity, has_signed
from fedomics.boundary.masking import Masks
from fedomics.errors import ProtocolError

COMPENSATOR = "compensator"

_HELLO_BYTES = 1 << 12
_ROSTER_BYTES = 1 << 22
_CODE_DIGITS = 24


class Terms(NamedTuple):
    """What all parties must already agree on."""

    study_digest: str
    exact: bool
    compensated: bool
    normalizations: int = 1  # different ones, among the steps that open scores
    revealing: str = ""  # a key of the study that needs the same consent as exact precision
    plan_digest: str = ""  # in a real run: of the invitations' run id, software and sites


class Member(NamedTuple):
    name: str
    identity: str
    min_group: int
    masking_key: str  # new each time that the run starts
    data: str = ""  # a digest of all its values and of the run, which shows a folder that two sites use
    signature: str = ""

    def statement(self, terms: Terms) -> bytes:
        return json.dumps(["fedomics member 1", terms, self[:-1]]).encode()


@dataclass(frozen=True)
class Trust:
    """Who a party is, and how it judges the others. `check` raises to refuse them."""

    identity: Identity = field(default_factory=Identity)
    check: Callable[[Sequence[Member]], None] = lambda members: None
    data: str = ""


@dataclass(frozen=True)
class Membership:
    masks: Masks
    names: list[str]  # of the sites
    min_group: int  # the strictest among the sites


def gather(links: Mapping[str, wire.Link], terms: Terms) -> list[Member]:
    """At the hub: hear from everyone, then tell everyone."""
    members = []
    for name, link in links.items():
        member = _signed_member(wire.receive_value(link, wire.Kind.HELLO, 0, _HELLO_BYTES), terms)
        if member is None or member.name != name:
            raise ProtocolError(f"{name} has another study, another version of fedomics or another name")
        members.append(member)
    wire.send_value(links.values(), wire.Kind.ROSTER, 0, sorted(members))
    return sorted(members)


def join(link: wire.Link, name: str, terms: Terms, min_group: int, trust: Trust) -> Membership:
    secret = X25519PrivateKey.generate()
    me = Member(name, trust.identity.public, min_group, secret.public_key().public_bytes_raw().hex(), trust.data)
    me = me._replace(signature=trust.identity.sign(me.statement(terms)))
    wire.send_value([link], wire.Kind.HELLO, 0, me)
    listed = wire.receive_value(link, wire.Kind.ROSTER, 0, _ROSTER_BYTES)
    checked = [_signed_member(entry, terms) for entry in listed] if isinstance(listed, list) else []
    members = sorted(filter(None, checked))

    names = {member.name for member in members}
    distinct = len(names) == len({member.masking_key for member in members}) == len(checked)
    if me not in members or not distinct or (COMPENSATOR in names) != terms.compensated:
        raise ProtocolError("the hub's list of members does not fit this study, or is not signed by them")
    if len({member.identity for member in members}) < len(members):
        raise ProtocolError("two members have the same identity: a site folder was copied with its .fedomics folder")
    trust.check(members)

    partners = {
        member.name: member.masking_key
        for member in members
        if member != me and (not terms.compensated or COMPENSATOR in (name, member.name))
    }
    # Parties that were shown different members derive different masks, so the hub learns nothing by that lie.
    # The same goes for the frames' size, by which it could set one site's low words against the others' high ones.
    run_id = hashlib.sha256(repr((tuple(terms), listed, link.frame_bytes)).encode()).digest()
    return Membership(Masks(name, secret, partners, run_id), sorted(names - {COMPENSATOR}), strictest(members))


def strictest(members: Sequence[Member]) -> int:
    return max(member.min_group for member in members)


def safety_code(terms: Terms, members: Sequence[Member]) -> str:
    """Digits that are the same for two parties only if they see the same study and the same members.

    A hub that poses as the others needs two lists with one code. Among 80 bits that takes 2^40 tries, and scrypt makes
    each cost a tenth of a second.
    """
    lasting = json.dumps([terms, [(member.name, member.identity, member.min_group) for member in members]])
    number = int.from_bytes(Scrypt(b"fedomics safety code 1", 16, n=1 << 15, r=8, p=1).derive(lasting.encode()))
    digits = f"{number % 10**_CODE_DIGITS:0{_CODE_DIGITS}}"
    return " ".join(digits[at : at + 4] for at in range(0, _CODE_DIGITS, 4))


def _signed_member(entry: Any, terms: Terms) -> Member | None:
    if not isinstance(entry, tuple) or list(map(type, entry)) != [str, str, int, str, str, str]:
        return None
    member = Member(*entry)
    return member if has_signed(member.identity, member.statement(terms), member.signature) else None
