"""Every kind of sum that can leave a site. The gate sends nothing that is not declared in this package."""

# ruff: noqa: F403, I001  # consent forms and docs/releases.md list the releases in this order
from fedomics.boundary.releases.release import *
from fedomics.boundary.releases.opening import *
from fedomics.boundary.releases.counts import *
from fedomics.boundary.releases.linear import *
from fedomics.boundary.releases.learning import *
from fedomics.boundary.releases.pictures import *
