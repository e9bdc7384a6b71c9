"""Import these from `releases`."""

from fedomics.boundary.releases.learning import *  # noqa: F403
