"""The Monte Carlo test against plain NumPy, and the bootstrap against scikit-learn."""

import timeit
import tracemalloc
from collections.abc import Iterator

import numpy as np

from benchmarks import plain_statistics as plain
from benchmarks.timing import Result, race
from hookecho import core, data
from hookecho.core.dataset.schema import track_numbers
from hookecho.core.explain.sanity.dummies import edges

_SHUFFLES, _TIMED = 10_000, 12


def _monte_carlo() -> Result:
    model, storms = data.teaching_model(), data.simulate_storms(20_000, seed=77)
    storms = storms.isel(
        storm=core.case_set(storms, storms["true_probability"], "best-hits")
    ).load()
    actual = (
        core.saliency(model, storms)[model.spec.radar.names]
        .to_dataarray("field")
        .transpose("storm", ...)
    )
    dummy = actual.copy(data=edges(model, storms))
    fields = [
        plain.ranks(*(maps[:, k].values.reshape(100, -1) for maps in (actual, dummy)))
        for k in range(4)
    ]
    rng = np.random.default_rng(0)

    def shuffle() -> None:
        swapped = rng.random(100) < 0.5
        for ranked in fields:
            plain.difference(ranked, np.r_[swapped, ~swapped])

    tracemalloc.start()
    core.monte_carlo_test(actual, dummy, 500)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    ours, baseline = race(
        lambda: core.monte_carlo_test(actual, dummy, _SHUFFLES),
        lambda: timeit.timeit(shuffle, number=_TIMED),
        3,
    )
    note = f"baseline scaled from {_TIMED} shuffles; {peak:.0f} MB allocated"
    return Result(
        "Monte Carlo test, 100 storms, 10,000 shuffles",
        ours,
        baseline * _SHUFFLES / _TIMED,
        250,
        note,
    )


def _bootstrap() -> Result:
    storms = data.simulate_storms(160_000, seed=78)
    probability, label, track = (
        storms["true_probability"].values,
        storms["label"].values,
        track_numbers(storms),
    )
    ours, baseline = race(
        lambda: core.evaluate(probability, storms),
        lambda: plain.bootstrap(probability, label, track, 10),
        3,
    )
    return Result(
        "Bootstrap, 160,000 storms, 1,000 draws",
        ours,
        100 * baseline,
        10,
        "baseline scaled from 10 draws",
    )


def run() -> Iterator[Result]:
    yield _monte_carlo()
    yield _bootstrap()
