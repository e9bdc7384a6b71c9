"""Simulated log values for the learning steps, and ways to look at their runs."""

import numpy as np
import pandas as pd

import fedomics
from fedomics.boundary.hub import Hub

LEVELS = ["a", "b", "c", "d"]


def ids(count, prefix="s"):
    return pd.Index([f"{prefix}{number:04}" for number in range(count)])


def factor_data(samples, features, strengths, seed=0):
    random = np.random.default_rng(seed)
    factors = random.normal(size=(samples, len(strengths))) * strengths
    return factors @ random.normal(size=(len(strengths), features)) + random.normal(size=(samples, features))


def group_data(samples, features, groups, distance, seed=0):
    random = np.random.default_rng(seed)
    labels = random.permutation(samples) % groups
    return random.normal(size=(groups, features))[labels] * distance + random.normal(size=(samples, features)), labels


def table(values):
    return pd.DataFrame(values.T + 20, ids(values.shape[1], "f"), ids(len(values)))


def cut(values, labels=None, sites=3, consent=True):
    """`values` is an array, or arrays by matrix. `sites` is a number, or each sample's site."""
    tables = {name: table(array) for name, array in values.items()} if isinstance(values, dict) else table(values)
    count = len(next(iter(values.values())) if isinstance(values, dict) else values)
    sheet = pd.DataFrame({"label": np.array(LEVELS)[np.zeros(count, int) if labels is None else labels]}, ids(count))
    sites = np.arange(count) % sites if isinstance(sites, int) else sites
    return {
        f"site{site}": fedomics.Site(
            intensities={n: t[part.index] for n, t in tables.items()}
            if isinstance(values, dict)
            else tables[part.index],
            samples=part,
            settings={"policy": {"allow_exact": consent}},  # which a small panel needs
        )
        for site, part in sheet.groupby(sites)
    }


def study(*steps, levels=2, **top):
    named = [{"name": step["method"], **step} for step in steps]
    return {"name": "simulated", "variables": {"label": LEVELS[:levels]}, "steps": named, **top}


def own_rows(result, step, name):
    return pd.concat([site.tables[step][name] for site in result.sites.values()]).sort_index()


def rounds_of(result, step):
    return len({entry.round for entry in next(iter(result.sites.values())).ledger.entries if entry.step == step})


def standardized(values):
    return (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)


def squared_correlations(rows, others):
    return np.corrcoef(rows, others)[: len(rows), len(rows) :] ** 2


def watch_hub(monkeypatch):
    """A list that gets each release's name and total, as the hub opens it."""
    opened, sum_then = [], Hub.sum_then

    def spy(self, work, *parts):
        def noting(*totals):
            opened.extend((part.release.name, total.copy()) for part, total in zip(parts, totals, strict=True))
            return work(*totals)

        return sum_then(self, noting, *parts)

    monkeypatch.setattr(Hub, "sum_then", spy)
    return opened
