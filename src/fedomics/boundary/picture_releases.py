"""Import these from `releases`."""

from fedomics.boundary.releases.pictures import *  # noqa: F403
