"""The party in the middle. It has no samples and no keys: it adds masked frames and shares what follows."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from fedomics.boundary import ring, roster, wire
from fedomics.boundary.releases import Part, Release
from fedomics.boundary.sites import Group, Influence, Shared, Sites
from fedomics.boundary.traffic import Traffic


class Hub(Sites):
    """`Sites` as the coordinator sees it."""

    def __init__(self, links: Mapping[str, wire.Link], terms: roster.Terms, report: Callable[[str, int], None]) -> None:
        self.exact = terms.exact
        self._links, self._report = links, report
        self._sites = [link for name, link in links.items() if name != roster.COMPENSATOR]
        self._compensators = [link for name, link in links.items() if name == roster.COMPENSATOR]
        self._round, self._step, self._phase = 0, "", ""
        self.names: Sequence[str] = sorted(name for name in links if name != roster.COMPENSATOR)
        self.own_name: str | None = None
        self._opened: set[str] = set()
        self.members = roster.gather(links, terms)
        self.min_group = roster.strictest(self.members)

    @property
    def rounds(self) -> int:
        """Round trips so far, with the exchange of keys."""
        return self._round + 1

    def begin(self, step: str, releases: Collection[Release]) -> None:
        self._step = step

    def weigh(self, influence: Influence) -> None:
        """The hub has no samples."""

    def admit(self, groups: Sequence[Group]) -> None:
        """Policies are the sites' own."""

    def sum_then(self, work: Callable[..., Shared], *parts: Part) -> Shared:
        self._round += 1
        self._report(self._phase, self.rounds)
        sizes = [(part.release.name, part.values.size) for part in parts]
        wire.send_value(self._compensators, wire.Kind.MASK_REQUEST, self._round, sizes)
        self._opened.update(name for name, _ in sizes)
        totals = [self._open(part) for part in parts]
        return self.once(lambda: work(*totals))

    def once(self, work: Callable[[], Shared]) -> Shared:
        answer = work()
        wire.send_value(self._sites, wire.Kind.SHARED, self._round, answer)
        return answer

    def ask_consent(self, reason: str) -> None:
        """That is for the sites to give."""

    def phase(self, name: str) -> None:
        self._phase = f"{self._step}: {name}" if self._step else name
        self._report(self._phase, self.rounds)

    def finish(self) -> Traffic:
        wire.send_value(self._compensators, wire.Kind.MASK_REQUEST, self._round + 1, None)
        sent = {name: self._links[name].bytes_received for name in self.names}
        received = {name: self._links[name].bytes_sent for name in self.names}
        return Traffic(self.rounds, sent, received, sorted(self._opened))

    def _open(self, part: Part) -> np.ndarray:
        """Add one frame from every party at a time. Without all of them the masks would not cancel."""
        release, total = part.release, np.empty(part.values.size)
        step, bits, *_ = release.encoding(self.exact, len(self._sites))
        for header, piece in wire.masked_frames(self._sites[0], self._round, release.name, len(total), bits):
            integers = ring.zeros(bits, piece.stop - piece.start)
            for link in self._links.values():
                ring.add(integers, ring.like(integers, wire.receive(link, header, integers.nbytes)))
            total[piece] = ring.decode(integers, step)
        return total.reshape(part.values.shape)
