"""Pooled-quality omics statistics for hospitals that may not pool their data."""

from importlib import import_module
from typing import TYPE_CHECKING

from fedomics.errors import FedomicsError, InputError, PolicyError, StoppedError, StudyError
from fedomics.version import VERSION

if TYPE_CHECKING:
    from fedomics.api import simulate
    from fedomics.auditing.result import Audit
    from fedomics.auditing.run import audit
    from fedomics.correction import Correction
    from fedomics.evaluation.report import Evaluation
    from fedomics.evaluation.run import evaluate
    from fedomics.inputs.given import Site
    from fedomics.model import Model
    from fedomics.network.commands import coordinate, invite, join
    from fedomics.report.result import Result
    from fedomics.transport.session import Patience

__version__ = VERSION
__all__ = [
    "Audit",
    "Correction",
    "Evaluation",
    "FedomicsError",
    "InputError",
    "Model",
    "Patience",
    "PolicyError",
    "Result",
    "Site",
    "StoppedError",
    "StudyError",
    "audit",
    "coordinate",
    "evaluate",
    "invite",
    "join",
    "simulate",
]

_HOMES = {
    "Audit": "auditing.result",
    "Correction": "correction",
    "Evaluation": "evaluation.report",
    "Model": "model",
    "Patience": "transport.session",
    "Result": "report.result",
    "Site": "inputs.given",
    "audit": "auditing.run",
    "coordinate": "network.commands",
    "evaluate": "evaluation.run",
    "invite": "network.commands",
    "join": "network.commands",
    "simulate": "api",
}


def __getattr__(name: str) -> object:
    """Import the numerical stack on first use, so that `fedomics --help` does not wait for it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'fedomics' has no attribute {name!r}")
    return getattr(import_module(f"fedomics.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
