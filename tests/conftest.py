import pytest
from hypothesis import Phase, settings

from fedomics.boundary.gate import Gate

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("seeded")


@pytest.fixture
def released(monkeypatch):
    """Every part that any site has put to its gate."""
    parts, sum_then = [], Gate.sum_then

    def spy(self, work, *these):
        parts.extend(these)
        return sum_then(self, work, *these)

    monkeypatch.setattr(Gate, "sum_then", spy)
    return parts
