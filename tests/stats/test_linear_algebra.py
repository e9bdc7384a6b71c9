"""The sums and solutions of the linear model, against a dense fit of each feature by itself."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedomics.stats import stacked
from fedomics.stats.linear import LinearModel
from fedomics.stats.local_effects import LocalEffects
from fedomics.stats.normal_equations import Factor, eigenvalue_bound, pair_products

FEATURES = 7


def draw(seed, groups, further, size, pattern):
    """A model, its local effects as dense columns, values and weights."""
    random = np.random.default_rng(seed)
    labels = random.permutation(60) % max(groups, 1)
    local = LocalEffects.of(labels, random.normal(size=(60, further))) if groups else LocalEffects.none(60)
    dense = np.hstack([np.eye(max(groups, 1))[labels][:, :groups], local.columns])
    weights = np.ones((60, 1)) if pattern == "complete" else 1.0 * (random.random((60, FEATURES)) < 0.75)
    if pattern == "weighted":
        weights *= random.uniform(0.1, 9, weights.shape)
    model = LinearModel(local, local.residuals(random.normal(size=(60, size))))
    return model, dense, random.normal(20, 1, (60, FEATURES)) * (weights > 0), weights


def less_local(columns, dense, weights):
    roots = np.sqrt(weights)[:, None]
    return roots * (columns - dense @ np.linalg.lstsq(roots * dense, roots * columns)[0])


shapes = st.integers(0, 2**32), st.sampled_from([0, 1, 4, 20]), st.integers(0, 2), st.integers(1, 6)


@settings(max_examples=40)
@given(*shapes, st.sampled_from(["complete", "gaps", "weighted"]))
def test_sums_are_those_of_residuals_on_the_local_effects(seed, groups, further, size, pattern):
    model, dense, values, weights = draw(seed, groups, further, size, pattern)
    (products, df), (with_values, _) = model.design_sums(weights), model.value_sums(values, weights)
    for feature in range(FEATURES):
        own = min(feature, weights.shape[1] - 1)
        left = less_local(np.column_stack([model.shared, values[:, feature]]), dense, weights[:, own])
        got = np.concatenate([products[:, own], with_values[:, feature]])
        np.testing.assert_allclose(got, (left.T @ left)[np.tril_indices(size + 1)], rtol=1e-9, atol=1e-9)
        seen = weights[:, own] > 0
        assert df[own] == seen.sum() - (np.linalg.matrix_rank(dense[seen]) if groups else 0)


@settings(max_examples=40)
@given(*shapes)
def test_the_quick_bound_is_never_under_the_leverage(seed, groups, further, size):
    model, dense, _, weights = draw(seed, groups, further, size, "gaps")
    inverse = Factor.of(model.design_sums(weights).products, np.full(size, 1e-9)).inverse()
    largest, units = model.largest_leverage(weights, stacked.symmetric(inverse)), np.linalg.norm(model.shared, axis=0)
    for feature, seen in enumerate(weights.T):
        hat = np.sum(np.linalg.qr(less_local(model.shared, dense, seen))[0] ** 2, axis=1)
        sizes = dense[:, :groups] @ (seen @ dense[:, :groups]) if groups else np.full(60, np.inf)
        assert largest[feature] == pytest.approx(np.max(hat[sizes > 1] / (1 - 1 / sizes[sizes > 1])))
    assert np.all(model.reach(weights, units) * eigenvalue_bound(inverse, units) >= largest * (1 - 1e-9))


def test_a_column_that_repeats_earlier_ones_is_skipped_and_its_contrasts_are_unknown():
    random = np.random.default_rng(0)
    columns, values = random.normal(size=(30, 4)), random.normal(size=(30, 3))
    columns[:, 2] = columns[:, 0] - columns[:, 1]
    factor = Factor.of(pair_products(columns) @ np.ones((30, 1)), np.full(4, 1e-9))
    (coefficients, explained), others = factor.solve(columns.T @ values), columns[:, [0, 1, 3]]
    want, left, *_ = np.linalg.lstsq(others, values)
    np.testing.assert_allclose(coefficients, np.insert(want, 2, 0, axis=0))
    np.testing.assert_allclose(np.sum(values**2, axis=0) - explained, left)
    variances = factor.variances(np.array([[1.0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 1]]))[:, 0]
    inverse = np.linalg.inv(others.T @ others)
    np.testing.assert_allclose(variances, [np.nan, inverse[:2, :2].sum(), inverse[2, 2]])
