import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedomics.boundary import ring
from fedomics.boundary.releases import DECLARED, SCORES, Encoding
from fedomics.errors import ProtocolError

EDGES = st.sampled_from([0, 1, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)


def whole(words):
    return sum(int(word) << (64 * place) for place, word in enumerate(words))


@given(st.integers(1, 4).flatmap(lambda words: st.tuples(*[st.lists(EDGES, min_size=words, max_size=words)] * 2)))
def test_arithmetic_is_that_of_python_integers(pair):
    for operation, sign in ((ring.add, 1), (ring.subtract, -1)):
        total, term = (np.array(words, ring.WORD)[:, None] for words in pair)
        operation(total, term)
        assert whole(total[:, 0]) == (whole(pair[0]) + sign * whole(pair[1])) % 2 ** (64 * len(total))


@given(st.floats(-1e6, 1e6), st.sampled_from([(2.0**-7, 32), (2.0**-30, 64), (2.0**-60, 128), (2.0**-120, 256)]))
def test_a_value_comes_back_rounded_to_its_step(value, encoding):
    step, bits = encoding
    assert ring.decode(ring.encode(np.array([value]), Encoding(step, bits, 1e6)), step)[0] == round(value / step) * step


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 101.0, -101.0])
def test_overflow_and_non_finite_values_stop_the_run(value):
    with pytest.raises(ProtocolError):
        ring.encode(np.array([0.0, value]), Encoding(1.0, 64, 100.0))


@pytest.mark.parametrize("sites", [1, 3, 8, 16, 100, 1000])
@pytest.mark.parametrize("exact", [False, True])
def test_no_release_can_wrap_around(sites, exact):
    for release in DECLARED.values():
        step, _, bound, _ = encoding = release.encoding(exact, sites)
        term = ring.encode(np.array([bound, -bound], float), encoding)
        total = np.zeros_like(term)
        for _ in range(sites):
            ring.add(total, term)
        assert list(ring.decode(total, step)) == [sites * bound, -sites * bound], release.name


def test_only_finite_values_are_clipped_and_never_at_exact_precision():
    encoding = SCORES.encoding(exact=False, sites=100)
    assert encoding.bits == 32
    assert encoding.bound >= SCORES.informative
    decoded = ring.decode(ring.encode(np.array([1e9, -1e9, 2.5]), encoding), encoding.step)
    assert list(decoded) == [encoding.bound, -encoding.bound, 2.5]
    for values, refusing in [([np.inf], encoding), ([np.nan], encoding), ([1e9], SCORES.encoding(True, 100))]:
        with pytest.raises(ProtocolError):
            ring.encode(np.array(values), refusing)
