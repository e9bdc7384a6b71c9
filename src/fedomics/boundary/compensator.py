"""The party without data that cancels the sites' masks. It learns the names and sizes of releases, and no total."""

from itertools import count

from fedomics.boundary import ring, roster, wire
from fedomics.boundary.releases import DECLARED
from fedomics.errors import ProtocolError

_REQUEST_BYTES = 1 << 20


def compensate(link: wire.Link, terms: roster.Terms, trust: roster.Trust) -> None:
    """Send masked zeros, which are the negated sum of the sites' masks, until the hub asks for no more."""
    membership = roster.join(link, roster.COMPENSATOR, terms, 1, trust)
    for round_number in count(1):
        request = wire.receive_value(link, wire.Kind.MASK_REQUEST, round_number, _REQUEST_BYTES)
        if request is None:
            return
        for part in request if isinstance(request, list) else [request]:
            match part:
                case (str(name), int(size)) if name in DECLARED:
                    bits = DECLARED[name].encoding(terms.exact, len(membership.names)).bits
                case _:
                    raise ProtocolError("the hub asked for the masks of a release that is not declared")
            for header, piece in wire.masked_frames(link, round_number, name, size, bits):
                integers = ring.zeros(bits, piece.stop - piece.start)
                membership.masks.apply(integers)
                link.send(header + integers.data)
