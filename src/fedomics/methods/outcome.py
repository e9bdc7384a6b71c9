"""What a step gives back."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass
class Outcome:
    shared: dict[str, pd.DataFrame] = field(default_factory=dict)  # the same for every party
    own: dict[str, pd.DataFrame] = field(default_factory=dict)  # about this site's samples; never sent
    comparisons: dict[str, str] = field(default_factory=dict)  # what each test's table compares, in words
    figures: dict[str, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
