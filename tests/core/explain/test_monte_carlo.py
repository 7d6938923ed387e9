import numpy as np
import pytest
import torch
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import plain_statistics as plain
from hookecho import core
from hookecho.core.explain.sanity.monte_carlo import shuffled


def maps(values):
    return xr.DataArray(values, dims=("storm", "point"))


@given(
    storms=st.integers(1, 9),
    points=st.integers(2, 60),
    kinds=st.sampled_from([1, 2, 5, 10**6]),
    paired=st.booleans(),
)
def test_the_monte_carlo_test_is_the_plain_one_exactly(storms, points, kinds, paired):
    actual, dummy = (
        np.random.default_rng(points).integers(kinds, size=(2, storms, points)).astype(float)
    )
    found = core.monte_carlo_test(
        maps(actual), maps(dummy), 30, preset="default" if paired else "as-published"
    )
    ranked, chosen = plain.ranks(actual, dummy), shuffled(storms, paired, 0, slice(0, 30))
    observed = plain.difference(ranked, np.arange(2 * storms) < storms)
    null = np.array(
        [plain.difference(ranked, np.r_[row, ~row] if paired else row) for row in chosen]
    )
    tail = np.minimum((null >= observed - 1e-9).sum(0), (null <= observed + 1e-9).sum(0))
    np.testing.assert_allclose(found.difference, observed, atol=1e-9)
    np.testing.assert_allclose(found.p_value, np.minimum(2 * (tail + paired) / (30 + paired), 1))


def test_it_holds_its_error_rate_and_finds_a_planted_difference():
    rng, nulls = np.random.default_rng(0), []
    for _ in range(40):
        storm = rng.normal(size=(20, 100))  # what a pair has in common
        nulls.append(core.monte_carlo_test(*map(maps, storm + rng.normal(size=(2, 20, 100))), 2000))
    assert np.mean([(each.p_value < 0.05).mean() for each in nulls]) == pytest.approx(
        0.05, abs=0.015
    )
    assert sum(each.significant.any().item() for each in nulls) <= 5
    actual, dummy = rng.normal(size=(2, 40, 200))
    actual[:, :10] += 2
    found = core.monte_carlo_test(maps(actual), maps(dummy), 2000).significant
    assert found[:10].all()
    assert found[10:].mean() < 0.03


def test_the_result_is_the_same_on_any_number_of_threads():
    pair, results, usual = (
        list(map(maps, np.random.default_rng(1).normal(size=(2, 12, 50)))),
        [],
        torch.get_num_threads(),
    )
    for threads in (1, 3, usual):
        torch.set_num_threads(threads)
        results.append(core.monte_carlo_test(*pair, 1100, seed=4))
    xr.testing.assert_identical(*results[:2])


@pytest.mark.parametrize(
    "bad", [{"iterations": 0}, {"iterations": 10**9}, {"seed": -1}, {"seed": 2**64}, {"level": 5}]
)
def test_a_setting_out_of_range_is_named(bad):
    with pytest.raises(core.HookechoError, match=next(iter(bad))):
        core.monte_carlo_test(maps(np.eye(3)), maps(np.eye(3)), **bad)
