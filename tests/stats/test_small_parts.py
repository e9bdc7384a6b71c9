import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fedomics.stats.multiple_testing import benjamini_hochberg
from fedomics.stats.scaling import _in_the_middle
from fedomics.stats.sketch import recover, sketch
from fedomics.stats.smoothing import BrokenLine


@given(st.lists(st.floats(0, 1), min_size=1))
def test_fdr_is_scipys_and_skips_missing_values(p_values):
    adjusted = benjamini_hochberg(np.array([np.nan, *p_values]))
    assert np.isnan(adjusted[0])
    np.testing.assert_allclose(adjusted[1:], stats.false_discovery_control(p_values), atol=1e-300)


@given(st.lists(st.integers(0, 6), min_size=1), st.sampled_from([0.05, 0.3]))
def test_trimming_averages_tied_ranks_and_skips_zeros(values, trim):
    count = np.count_nonzero(values)
    ranks, lowest = stats.rankdata(values) - (len(values) - count), int(count * trim) + 1
    want = (ranks >= lowest) & (ranks <= count + 1 - lowest)
    np.testing.assert_array_equal(_in_the_middle(np.array(values, float), trim), want)


def test_summed_sketches_give_back_the_union_or_nothing():
    random = np.random.default_rng(0)
    keys = random.integers(-(2**63), 2**63, 3000)
    held = random.random((4, 3000)) < 0.7

    def summed(width):
        return sum(sketch(keys[row], np.flatnonzero(row)[None], width) for row in held)

    found, holders, (rows,) = recover(summed(1500))
    assert dict(zip(found, holders, strict=True)) == {k: n for k, n in zip(keys, held.sum(axis=0), strict=True) if n}
    np.testing.assert_array_equal(keys[rows // holders], found)
    assert recover(summed(500)) is None


@given(st.lists(st.floats(-9, 9).map(lambda x: round(x, 6)), min_size=1, unique=True), st.integers(0, 99))
def test_a_broken_line_is_numpys_interpolation(corners, seed):
    random, corners = np.random.default_rng(seed), np.sort(corners)
    heights, x = random.random(len(corners)), np.append(random.uniform(-10, 10, 50), [corners, corners + 3e-7])
    np.testing.assert_allclose(BrokenLine(corners, heights).at(x), np.interp(x, corners, heights), atol=1e-12)
