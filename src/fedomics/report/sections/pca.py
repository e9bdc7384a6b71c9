"""Principal components: the variance that they explain, and where the groups lie on the first two."""

from collections.abc import Iterator

from fedomics.report import charts
from fedomics.report.charts import ELLIPSES, OWN_POINTS, Figure
from fedomics.report.sections.section import Own, Section, StepView

_MOST_BARS = 20
_PLANE = ("PC1", "PC2")


def findings(step: StepView) -> Iterator[str]:
    figures = step.figures
    yield (
        f"{figures['components']} principal components explain {figures['explained']:.0%} of the variance of "
        f"{figures['features']:,} features, and the first alone {step.tables['variance']['explained'].iloc[0]:.0%}."
    )


def sections(step: StepView) -> Iterator[Section]:
    shares = step.tables["variance"][["explained"]].head(_MOST_BARS)
    svg = charts.bars("Variance explained", "Share of all variance", shares, ".1%", ".0%")
    figures = [*_planes(step, None), Figure(svg, f"See {step.folder}/variance.tsv.")]
    yield Section("Principal components", " ".join(findings(step)), figures)


def own_sections(step: StepView, own: Own) -> Iterator[Section]:
    if own.tables["scores"].shape[1] < len(_PLANE):
        return
    if not (figures := [*_planes(step, own)]):
        points = own.points("scores", _PLANE, "site")
        svg = charts.group_plot("This site's samples", _axes(step), [], points, step.levels("site"))
        figures.append(Figure(svg, "On the components of all sites."))
    yield Section("Principal components", " ".join(findings(step)), figures)


def _axes(step: StepView) -> list[str]:
    return [f"{name} ({step.tables['variance'].at[name, 'explained']:.0%})" for name in _PLANE]


def _planes(step: StepView, own: Own | None) -> Iterator[Figure]:
    for by, stages in step.ellipses.items():
        (ellipses,) = stages.values()
        points = own.points("scores", _PLANE, by) if own else None
        svg = charts.group_plot(f"PCA by {by}", _axes(step), ellipses, points, step.levels(by))
        yield Figure(svg, OWN_POINTS if own else ELLIPSES)
