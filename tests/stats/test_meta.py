import io
import shutil
import subprocess
from functools import reduce

import helpers
import numpy as np
import pytest
from scipy import stats

from fedomics.stats import meta


def with_gaps(values, random):
    values[1:][random.random(values[1:].shape) < 0.25] = np.nan
    return values


def test_fisher_and_stouffer_equal_scipy():
    random = np.random.default_rng(0)
    p, weights, effects = with_gaps(random.random((5, 60)) ** 6, random), random.random(5), random.normal(size=(5, 60))
    fisher, unsigned, signed = meta.fisher(p), meta.stouffer(p, weights), meta.stouffer(p, weights, effects)
    for gene, seen in enumerate(~np.isnan(p.T)):
        own = p[seen, gene]
        assert fisher[gene] == pytest.approx(stats.combine_pvalues(own).pvalue, rel=1e-9, abs=0)
        want = stats.combine_pvalues(own, "stouffer", weights[seen]).pvalue
        assert unsigned[gene] == pytest.approx(want, rel=1e-9, abs=0)
        if own.min() > 1e-8:
            upward = np.where(effects[seen, gene] > 0, own / 2, 1 - own / 2)
            z = stats.combine_pvalues(upward, "stouffer", weights[seen]).statistic
            assert signed[gene] == pytest.approx(2 * stats.norm.sf(abs(z)), rel=1e-6, abs=0)


def test_random_effects_equal_metafor():
    helpers.require(shutil.which("Rscript"), "R with metafor")
    random = np.random.default_rng(1)
    errors = random.uniform(0.1, 1, (4, 40))
    effects = with_gaps(random.normal(0, errors) + random.normal(0, 1, errors.shape) * (np.arange(40) % 2), random)
    script = """suppressMessages(library(metafor))
    x <- as.matrix(read.table(file("stdin"), na.strings = "nan"))
    one <- function(row) with(rma(row[1:4], sei = row[5:8], method = "DL"), c(b, se))
    write.table(t(apply(x, 1, one)), row.names = FALSE, col.names = FALSE)"""
    text = io.StringIO()
    np.savetxt(text, np.vstack([effects, errors]).T)
    done = subprocess.run(
        ["Rscript", "-e", script.replace("\n", ";")], input=text.getvalue(), capture_output=True, text=True
    )
    helpers.require("no package called" not in done.stderr, "R with metafor")
    np.testing.assert_allclose(meta.random_effects(effects, errors), np.loadtxt(io.StringIO(done.stdout)).T, rtol=1e-10)


@pytest.mark.parametrize(("sites", "features"), [(1, 9), (2, 5), (2, 30), (3, 10), (4, 6), (6, 3)])
def test_rank_product_equals_its_exact_distribution(sites, features):
    random, ranks = np.random.default_rng(sites), np.arange(1, features + 1)
    products = np.sort(reduce(np.multiply.outer, [ranks] * sites), axis=None)
    for _ in range(5):
        table = np.array([random.permutation(ranks) for _ in range(sites)])
        want = products.searchsorted(table.prod(axis=0), "right") / len(products)
        np.testing.assert_allclose(meta.rank_product(table / 7), want, rtol=1e-9)


def test_rank_product_keeps_its_far_tail_and_is_uniform_on_noise():
    values = np.random.default_rng(2).random((10, 18_000))
    values[:, 0], values[:, 1], values[0, 1], values[0, 0] = -2, -1, -2, -1  # ranks 2, 1, 1 ... and 1, 2, 2 ...
    p = meta.rank_product(values)
    assert p[0] == pytest.approx(11 / 18_000**10, rel=1e-6, abs=0)
    assert stats.kstest(p, "uniform").statistic < 0.01


def test_a_feature_that_no_site_has_gets_no_p_value():
    values = np.array([[0.1, np.nan, 0.3], [0.2, np.nan, np.nan]])
    for p in (meta.fisher(values), meta.stouffer(values, np.ones(2), values), meta.rank_product(values)):
        assert list(np.isnan(p)) == [False, True, False]
    assert list(np.isnan(meta.random_effects(values, values)[0])) == [False, True, False]
