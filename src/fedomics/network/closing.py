"""The hub's last message. It lets every site write the very same shared results, whatever its processor."""

import json
from collections.abc import Iterable, Iterator

import pandas as pd

from fedomics.boundary import wire
from fedomics.boundary.traffic import Traffic
from fedomics.errors import ProtocolError
from fedomics.inputs.annotation import annotation_from_json, annotation_to_json
from fedomics.run import Findings

Closing = tuple[Traffic, pd.DataFrame | None, dict[str, float]]  # with the annotation, and seconds per phase


def send_closing(links: Iterable[wire.Link], findings: Findings, closing: Closing) -> None:
    traffic, annotation, seconds = closing
    if annotation is not None:
        used = {feature for table in _tables(findings) for feature in table.index}
        annotation = annotation[annotation.index.isin(used)]
    numbers = [table.select_dtypes(float).to_numpy() for table in _tables(findings)]
    figures = [*_figures(findings)]
    record = json.dumps([traffic, seconds, figures], default=lambda number: number.item())
    wire.send_value(links, wire.Kind.CLOSING, 0, (record, annotation_to_json(annotation).decode(), numbers))


def receive_closing(link: wire.Link, findings: Findings) -> Closing:
    """Puts the hub's digits into this site's shared tables."""
    message = wire.receive_value(link, wire.Kind.CLOSING, 0)
    try:
        record, annotation, numbers = message
        traffic, seconds, figures = json.loads(record)
        for table, values in zip(_tables(findings), numbers, strict=True):
            table[table.select_dtypes(float).columns] = values
        for own, theirs in zip(_figures(findings), figures, strict=True):
            own.update({key: theirs[key] for key in own})
        return Traffic(*traffic), annotation_from_json(annotation), dict(seconds)
    except (ValueError, TypeError, KeyError):
        raise ProtocolError("the hub's results do not fit this site's") from None


def _figures(findings: Findings) -> Iterator[dict[str, float]]:
    return (f for outcome in findings.steps.values() for f in (outcome.figures, *outcome.matrix_figures.values()))


def _tables(findings: Findings) -> Iterator[pd.DataFrame]:
    return (table for outcome in findings.steps.values() for table in outcome.shared.values())
