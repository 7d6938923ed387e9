"""The loop that turns weighted scans into the totals from which every score follows.

A bootstrap's draw says how many times each track is counted. The scans are sorted once, so each
draw costs a single pass over them. NumPy would need a pass for each total, so Numba runs the loop.
"""

from typing import NamedTuple

import numba
import numpy as np

BINS = np.arange(11) / 10
"""The edges of the reliability diagram's bins of probability."""


class Scans(NamedTuple):
    """The scans that are scored, in rising order of probability."""

    probability: np.ndarray
    label: np.ndarray
    track: np.ndarray
    """The number of each scan's track, from 0."""
    passed: np.ndarray
    """How many of the thresholds each probability reaches."""
    bin: np.ndarray


class Totals(NamedTuple):
    """Weighted sums over the scans. The first axis of each is the draw."""

    by_threshold: np.ndarray
    """Counts by label, and by the number of thresholds reached."""
    by_bin: np.ndarray
    """Counts by label, and by bin."""
    forecast_by_bin: np.ndarray
    auc: np.ndarray
    brier: np.ndarray


@numba.njit(cache=True, nogil=True, error_model="numpy")
def count(draws: np.ndarray, scans: Scans, thresholds: int) -> Totals:
    """Return the totals for each row of `draws`, which holds a weight for each track."""
    probability, label, track, passed, bin_ = scans
    by_threshold = np.zeros((len(draws), 2, thresholds + 1))
    by_bin = np.zeros((len(draws), 2, len(BINS) - 1))
    forecast_by_bin = np.zeros((len(draws), len(BINS) - 1))
    auc = np.empty(len(draws))
    brier = np.empty(len(draws))
    for draw in range(len(draws)):
        events = 0.0
        others = 0.0
        tied_events = 0.0
        tied_others = 0.0
        area = 0.0
        error = 0.0
        for k in range(len(label)):
            weight = draws[draw, track[k]]
            by_threshold[draw, label[k], passed[k]] += weight
            by_bin[draw, label[k], bin_[k]] += weight
            forecast_by_bin[draw, bin_[k]] += weight * probability[k]
            error += weight * (probability[k] - label[k]) ** 2
            tied_events += weight * label[k]
            tied_others += weight * (1 - label[k])
            if k + 1 == len(label) or probability[k + 1] != probability[k]:
                # These events outrank every earlier non-event, and half of those tied with them.
                area += tied_events * (others + tied_others / 2)
                events += tied_events
                others += tied_others
                tied_events = 0.0
                tied_others = 0.0
        auc[draw] = area / (events * others)
        brier[draw] = error / (events + others)
    return Totals(by_threshold, by_bin, forecast_by_bin, auc, brier)
