"""The one way out of a site. It checks the policy, writes the ledger, encodes, masks and sends, in that order."""

import os
from collections.abc import Callable, Collection, Sequence

import numpy as np

from fedomics.boundary import ring, roster, wire
from fedomics.boundary.ledger import Entry, Ledger
from fedomics.boundary.policy import Policy, check_groups
from fedomics.boundary.releases import DECLARED, Part, Release
from fedomics.boundary.sites import Group, Influence, Shared, Sites
from fedomics.errors import PolicyError, ProtocolError


class Gate(Sites):
    """`Sites` as a site sees it."""

    def __init__(
        self, link: wire.Link, name: str, terms: roster.Terms, policy: Policy, ledger: Ledger, trust: roster.Trust
    ) -> None:
        self.exact = terms.exact
        self._link, self._policy, self._ledger = link, policy, ledger
        membership = roster.join(link, name, terms, policy.smallest_group, trust)
        self.names: Sequence[str] = membership.names
        self.own_name: str | None = name
        self.min_group, self._masks = membership.min_group, membership.masks
        policy.check_terms(terms, len(self.names))
        self._round = 0
        self.influence: Influence | None = None
        self.begin("", ())

    def begin(self, step: str, releases: Collection[Release]) -> None:
        """Start a step of the study, which may make these releases and no others."""
        self._step, self._allowed, self._admitted = step, releases, False

    def weigh(self, influence: Influence) -> None:
        """Note what the whole study does to each sample. No step is admitted without it."""
        self.influence = influence

    def admit(self, groups: Sequence[Group]) -> None:
        check_groups(groups, self.min_group)
        if self.influence is None:
            raise PolicyError("no step can be admitted before the study has been weighed")
        self._policy.check_influence(self.influence)
        self._admitted = True

    def sum_then(self, work: Callable[..., Shared], *parts: Part) -> Shared:
        for release in (part.release for part in parts):
            if DECLARED.get(release.name) != release or release not in self._allowed:
                raise PolicyError(f"{release.name!r} is not a declared release of this step")
            if release.uses_expression and not self._admitted:
                raise PolicyError(f"{release.name!r} cannot leave before the policy has seen the design")
        self._round += 1
        for release in {part.release.name: part.release for part in parts}.values():
            count = sum(part.values.size for part in parts if part.release.name == release.name)
            step, bits, *_ = release.encoding(self.exact, len(self.names))
            self._ledger.record(Entry(self._round, self._step, release.name, count, step, bits, self._ledger.attempt))
        for part in parts:
            self._send(part)
        return self.once(work)

    def once(self, work: Callable[[], Shared]) -> Shared:
        return wire.receive_value(self._link, wire.Kind.SHARED, self._round)

    def ask_consent(self, reason: str) -> None:
        self._policy.check_consent(reason)

    def phase(self, name: str) -> None:
        """The hub keeps the time."""

    def _send(self, part: Part) -> None:
        release, values = part.release, part.values.reshape(-1)
        encoding = release.encoding(self.exact, len(self.names))
        veto = None if part.veto is None else np.broadcast_to(part.veto, part.values.shape).reshape(-1)
        for header, piece in wire.masked_frames(self._link, self._round, release.name, len(values), encoding.bits):
            try:
                integers = ring.encode(values[piece], encoding)
            except ProtocolError as error:
                raise ProtocolError(f"cannot release {release.name!r}: {error}") from None
            if veto is not None:
                vetoed = integers[:, veto[piece]]
                integers[:, veto[piece]] = ring.like(vetoed, os.urandom(vetoed.nbytes))
            self._masks.apply(integers)
            self._link.send(header + integers.data)
