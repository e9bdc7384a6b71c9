"""`reproduce.R`: a run's study as an R script, for whoever may pool the files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from typing import Any

from fedomics.study.formula import SITE, Formula, Kind, Term
from fedomics.study.hypotheses import Hypothesis
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Edger, EdgerQl, Limma, Log2, LogCpm, OnCounts, Step, Testing

_PLAIN = re.compile(r"(?!(if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA\w*)$)[A-Za-z]\w*")


def reproduce_script(run: Mapping[str, Any]) -> str:
    """`run` is the content of run.json."""
    study = Study.model_validate(run["study"])
    helpers = resources.files(__package__).joinpath("reproduce.R").read_text("utf-8")
    return "\n".join([helpers, *_Script(study, run["sites"], run["steps"]).lines(), ""])


def literal(value: object) -> str:
    r"""As R reads it. Text is escaped down to printable ASCII, so it can never become code.

    >>> print(literal(['a"\n', "é"]), literal(True), literal(0.5))
    c("a\U{22}\U{a}", "\U{e9}") TRUE 0.5
    """
    if isinstance(value, str):
        return '"' + re.sub(r'[^ -~]|["\\]', lambda match: f"\\U{{{ord(match[0]) or 0xFFFD:x}}}", value) + '"'
    if isinstance(value, list | tuple):
        return literal(value[0]) if len(value) == 1 else f"c({', '.join(map(literal, value))})"
    return str(value).upper() if isinstance(value, bool) else str(value)


def _call(function: str, *values: str, **named: object) -> str:
    """`values` are R code, and `named` are data."""
    return f"{function}({', '.join([*values, *(f'{key} = {literal(value)}' for key, value in named.items())])})"


class _Script:
    def __init__(self, study: Study, sites: list[str], details: Mapping[str, Any]) -> None:
        self._study, self._sites, self._details = study, sites, details
        self._names = {SITE: SITE} | {
            name: name if name.isascii() and _PLAIN.fullmatch(name) else f"variable.{number}"
            for number, name in enumerate(study.input_rules.columns, start=1)
        }

    def lines(self) -> Iterator[str]:
        study, rules = self._study, self._study.input_rules
        if rules.matrices:
            yield 'stop("this study has several matrices, which the script cannot read", call. = FALSE)'
            return
        kinds = rules.columns | study.kept_variables
        columns = [f"  {self._names[name]} = {_column(name, kinds[name])}" for name in rules.columns]
        keep = [
            _call("list", column=name, values=values, levels=kind if isinstance(kind, tuple) else values)
            for name, values in study.samples.keep.items()
            for kind in [study.variables.get(name)]
        ]
        yield "columns <- list(\n" + ",\n".join(columns) + "\n)"
        yield f"samples <- pool_samples(columns, {_call('list', *keep)}, {literal(study.samples.drop_missing)})"
        counted = [figures["samples"] for figures in self._details.values() if "samples" in figures]
        yield _call("check_cohort", literal(self._sites), literal(counted[:1]))
        keys = {"duplicates", "strip_versions", "zeros", "min_site_values"}
        yield f"rules <- {_call('list', **study.features.model_dump(include=keys))}"
        yield f"values <- pool_values({literal('counts' if rules.takes == 'counts' else 'intensities')}, rules)"
        for step in study.steps:
            yield f"\n# Step {literal(step.name)}: {step.method}"
            yield from self._step(step)

    def _step(self, step: Step) -> Iterator[str]:
        if isinstance(step, Log2):
            yield f"values <- log2(values + {step.add})"
        elif isinstance(step, Correction):
            yield from self._correction(step)
        elif isinstance(step, LogCpm | Testing):
            formula = self._study.formulas[step.model]
            yield f"design <- {self._design(formula)}"
            if isinstance(step, OnCounts):
                yield from self._counts(step)
            if isinstance(step, LogCpm):
                yield f"values <- cpm(y, log = TRUE, prior.count = {step.prior_count})"
                yield f'save_by_site(values, {literal(step.name)}, "logcpm")'
            else:
                yield from self._edger(step, formula) if isinstance(step, Edger) else self._limma(step, formula)
        else:
            yield "# It has no counterpart in edgeR or limma."

    def _counts(self, step: OnCounts) -> Iterator[str]:
        used, method = self._details[step.name], literal(step.normalization)
        yield f"counts <- values{'[filterByExpr(values, design), , drop = FALSE]' * step.filter}"
        if "offsets_lengths" in used:
            yield f'y <- with_lengths(counts, pool_values("lengths", rules), {method})'
        else:
            yield f"y <- normalised(counts, {method})"
        if "offsets_genes" in used:
            yield 'y <- scaleOffset(y, pool_values("offsets", rules)[rownames(y), , drop = FALSE])'
        if "offsets_samples" in used:
            yield "y <- scaleOffset(y, samples$offset)"

    def _edger(self, step: Edger, formula: Formula) -> Iterator[str]:
        if isinstance(step, EdgerQl):
            yield 'if (packageVersion("edgeR") < "4.4.0") stop("edger-ql needs edgeR 4.4 or later", call. = FALSE)'
            yield f"dispersion <- {step.dispersion or 'abundant_dispersion(y, design)'}"
            yield f"fit <- {_call('glmQLFit', 'y', 'design', 'dispersion', robust=step.robust)}"
        elif step.dispersion:
            yield f"fit <- {_call('glmFit', 'y', 'design', dispersion=step.dispersion)}"
        else:
            yield f"y <- {_call('estimateDisp', 'y', 'design', robust=step.robust)}"
            yield "dispersions <- data.frame(common = y$common.dispersion, trended = y$trended.dispersion,"
            yield "  tagwise = y$tagwise.dispersion, row.names = rownames(y))"
            yield f'save_table(dispersions, {literal(step.name)}, "dispersions")'
            yield "fit <- glmFit(y, design)"
        function = "glmQLFTest" if isinstance(step, EdgerQl) else "glmLRT"
        for name, hypothesis in step.hypotheses(formula).items():
            if hypothesis.null:
                test = _call("against", function, "fit", self._design(hypothesis.null))
            else:
                yield f"contrast <- {self._contrast(hypothesis, formula)}"
                test = _call(function, "fit", "contrast = contrast")
            if hypothesis.threshold:
                test = _call("glmTreat", "fit", "contrast = contrast", lfc=hypothesis.threshold)
            yield _save(_call("tags", test, literal(hypothesis.fold_change_columns("logFC."))), step, name)

    def _limma(self, step: Testing, formula: Formula) -> Iterator[str]:
        hypotheses, options = step.hypotheses(formula), {"robust": step.robust}
        if isinstance(step, Limma):
            options["trend"] = step.trend
            yield f"y <- {self._measured([formula, *filter(None, (h.null for h in hypotheses.values()))])}"
        else:
            yield "y <- voom(y, design)"
        for name, hypothesis in hypotheses.items():
            if hypothesis.null:
                table = _call("moderated_against", "y", "design", self._design(hypothesis.null), **options)
            else:
                yield f"contrast <- {self._contrast(hypothesis, formula)}"
                changes = literal(hypothesis.fold_change_columns(""))
                table = _call("moderated", "y", "design", "contrast", changes, lfc=hypothesis.threshold, **options)
            yield _save(table, step, name)

    def _correction(self, step: Correction) -> Iterator[str]:
        batch, kept = self._names[step.batch], Formula.parse(step.keep, self._study.kept_variables)
        yield f"kept <- {self._design(kept)}"
        yield f"batch <- samples${batch}"
        if not isinstance(self._study.variables.get(step.batch), tuple):
            yield f"places <- match(samples$site, {literal(step.site_order or self._sites)})"
            yield "batch <- factor(batch, unique(batch[order(places, samples$.last, batch)]))"
        yield f"values <- {self._measured([self._study.formulas[step.model]])}"
        if step.method == "combat":
            yield "values <- sva::ComBat(fit_for_combat(values, batch, kept), batch, kept)"
        else:
            yield "values <- removeBatchEffect(values, batch, design = kept)"
        yield f'save_by_site(values, {literal(step.name)}, "corrected")'

    def _measured(self, formulas: Iterable[Formula]) -> str:
        groupings = [
            literal(factors)
            for formula in formulas
            for term in formula.shared_terms
            if (factors := [self._names[name] for name in term if formula.variables[name] != "number"])
        ]
        return f"measured_widely(values, {_call('list', *groupings)})"

    def _design(self, formula: Formula) -> str:
        if _has_all_margins(formula):
            return self._model_matrix(formula.terms)
        # R would code it in another way, so spell out the shared columns.
        columns = [
            f"{literal(name)} = "
            + _call("column_of", literal([self._names[v] for v in variables]), literal([x or "" for x in levels]))
            for name, (term, variables, levels) in zip(self._column_names(formula), formula.columns, strict=True)
            if term
        ]
        return "cbind(\n  " + ",\n  ".join([self._model_matrix(formula.local_terms), *columns]) + "\n)"

    def _model_matrix(self, terms: list[Term]) -> str:
        return f"design_of(~ {' + '.join(':'.join(self._names[name] for name in term) for term in terms) or 1})"

    def _column_names(self, formula: Formula) -> list[str]:
        """R names an interaction's columns in the order in which the formula first names its variables."""
        order = list(dict.fromkeys(name for term in formula.terms for name in term))
        names = []
        for column in formula.columns:
            parts = sorted(zip(column.variables, column.levels, strict=True), key=lambda part: order.index(part[0]))
            names.append(":".join(self._names[name] + (level or "") for name, level in parts))
        return names

    def _contrast(self, hypothesis: Hypothesis, formula: Formula) -> str:
        names = self._column_names(formula)
        calls = [
            _call("contrast_of", "design", literal([names[i] for i in row.nonzero()[0]]), literal([*row[row != 0]]))
            for row in hypothesis.contrasts
        ]
        return calls[0] if len(calls) == 1 else "cbind(\n  " + ",\n  ".join(calls) + "\n)"


def _has_all_margins(formula: Formula) -> bool:
    """Whether each shared interaction comes with the terms that it contains."""
    written = [set(term) for term in formula.terms]
    return all(set(term) - {name} in written for term in formula.shared_terms if len(term) > 1 for name in term)


def _column(name: str, kind: Kind) -> str:
    if isinstance(kind, tuple):
        return _call("list", column=name, kind="factor", levels=kind)
    return _call("list", column=name, kind="number" if kind == "number" else "nested")


def _save(table: str, step: Step, name: str) -> str:
    return _call("save_table", table, literal(step.name), literal(name))
