"""What crossed the hub in a run."""

from typing import NamedTuple


class Traffic(NamedTuple):
    rounds: int  # with the exchange of keys
    bytes_sent: dict[str, int]  # by each site
    bytes_received: dict[str, int]
    releases: list[str]  # whose totals were opened
