"""Lining variants up on a river with tributaries and uneven gauges."""

import numpy as np
import pytest

from benchmarks import planted
from hookecho.core.variants.basin import Basin, borne_out
from hookecho.core.variants.river import RiverTask
from hookecho.data.simulator.river import BASIN_TARGET, simulate_basin
from hookecho.data.studies.planted import leaky_river

# The main stem runs 0, 1, 2, 3, 4, 5. Gauge 6 is on a tributary that joins above gauge 3.
FORKED = Basin(np.array([1, 2, 3, 4, 5, -1, 3]), np.array([10.0, 10, 10, 4, 4, np.nan, 10]))


def partners(matrix):
    return [np.flatnonzero(row).tolist() for row in matrix]


def test_below_the_target_an_even_river_has_the_papers_shift_and_above_it_a_cause_may_lag():
    even = Basin(np.array([1, 2, 3, 4, 5, -1]), np.full(6, 0.1))
    assert partners(even.counterparts(1, 3)) == [[0, 1, 2], [1, 2, 3], [4], [5], [], []]
    # The highest gauge stands for all the river above it as well.
    assert partners(even.counterparts(2, 0)) == [[0], [0, 1], [0, 1, 2], [1], [2], [3]]


def test_counterparts_follow_the_water_and_not_the_order_of_the_gauges():
    assert FORKED.course(4, downstream=False) == [3, 2, 1, 0]
    assert FORKED.course(6, downstream=True) == [3, 4, 5]
    # From 3 to 5 is 8. So gauge 2, which has from -15 to -5 of gauge 3, moves to from -7 to 3.
    assert partners(FORKED.counterparts(3, 5))[2] == [2, 3, 4]
    # Upstream, gauge 3 goes up both branches.
    assert partners(FORKED.counterparts(5, 3))[3] == [2, 3, 6]
    # Below the target, gauge 3 has from -5 to 2, and so moves to from 5 to 12.
    assert partners(FORKED.counterparts(1, 2))[3] == [4, 5]


def test_a_tributary_that_joins_between_the_targets_is_not_compared():
    matrix = FORKED.counterparts(4, 2)
    assert not matrix[6].any()
    assert not matrix[:, 6].any()


def test_only_importance_that_is_missing_counts_and_tolerance_follows_the_links():
    original = np.array([0.0, 0, 0, 7, 0, 0, 0])
    variant = np.array([0.0, 0, 0, 0, 0, 0, 70])
    for tolerance, expected in ((0, 0), (1, 7)):
        own, found = borne_out(original, variant, np.eye(7) > 0, FORKED.downstream, tolerance)
        assert own.tolist() == original.tolist()
        assert found.tolist() == [0, 0, 0, expected, 0, 0, 0]


@pytest.mark.parametrize("reach", ["reach", "reach_km"])
def test_a_planted_leak_is_caught_and_the_causes_spared(reach):
    shares = []
    for seed in range(3):
        levels = simulate_basin(5, seed)
        task, truth = leaky_river(RiverTask(levels, BASIN_TARGET))
        task = RiverTask(task.levels.assign_coords(reach=levels[reach]), BASIN_TARGET)
        shares.append(planted.located(task, truth))
    leak, cause = np.mean(shares, axis=0)
    assert leak >= 0.9
    assert cause <= 0.1
