"""The party without data that cancels the sites' masks. It learns the names and sizes of releases, and no total."""

from itertools import count

import numpy as np

from fedomics.boundary import ring, roster, wire
from fedomics.boundary.releases import DECLARED


def compensate(link: wire.Link, terms: roster.Terms) -> None:
    """Send masked zeros, which are the negated sum of the sites' masks, until the hub asks for no more."""
    membership = roster.join(link, roster.COMPENSATOR, terms, min_group=1)
    for round_number in count(1):
        sizes = wire.receive_value(link, wire.Kind.MASK_REQUEST, round_number)
        if sizes is None:
            return
        for name, size in sizes:
            words = DECLARED[name].words(terms.exact, len(membership.names))
            for header, piece in wire.masked_frames(round_number, name, size, words):
                integers = np.zeros((words, piece.stop - piece.start), ring.WORD)
                membership.masks.apply(integers)
                link.send(header + integers.data)
