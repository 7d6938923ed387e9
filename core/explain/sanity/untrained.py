"""Ranking a model's maps among those of untrained copies of its network.

The model and its copies are described and scored by one rule that doesn't know which is which. If
the model is itself untrained, each of them is therefore equally likely to score highest.
"""

from collections.abc import Sequence

import numpy as np

_FLOOR = 0.05  # Of the mean strength. It keeps the logarithm from dwelling on the faintest points.
_ROUNDING = 1e-4  # Traits that vary by less than this are taken to be the same.

Description = dict[str, np.ndarray]


def describe(maps: np.ndarray) -> Description:
    """Return traits of one network's maps, (storm, field, *axes), that ignore their scale and sign.

    A trained network may stand out in any one of them, so all are used.
    """
    maps = (maps / (np.abs(maps).mean(dtype=float) or 1.0)).astype(np.float32)
    strength = np.abs(maps).mean(axis=0)
    axes = [axis for axis in range(2, maps.ndim) if maps.shape[axis] > 1]
    traits = {
        "pattern": strength,
        "share of each field and height": strength.mean(axis=(-2, -1)),
        "roughness along each axis": [np.abs(np.diff(maps, axis=axis)).mean() for axis in axes],
        "concentration": np.square(maps).mean(),
        "agreement between storms": np.abs(maps.mean(axis=0)).mean(),
    }
    return {name: np.log(np.ravel(values) + _FLOOR) for name, values in traits.items()}


def _squared_scores(values: np.ndarray) -> np.ndarray:
    """For (network, value), return each network's mean squared z-score against the others."""
    scores = np.empty(len(values))
    for row, own in enumerate(values):
        others = np.delete(values, row, axis=0)
        scores[row] = np.square(
            (own - others.mean(axis=0)) / (others.std(axis=0) + _ROUNDING)
        ).mean()
    return scores


def distances(descriptions: Sequence[Description]) -> np.ndarray:
    """Return how far each network lies from the others, summed over the traits."""
    total = np.zeros(len(descriptions))
    for trait in descriptions[0]:
        values = np.array([description[trait] for description in descriptions], float)
        if trait == "pattern":  # Its points are too many to score one by one.
            departure = np.square(values - values.mean(axis=0)).mean(axis=1, keepdims=True)
            values = np.log(departure + _ROUNDING)
        if values.size:
            total += _squared_scores(values)
    return total
