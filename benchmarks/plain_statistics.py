"""Baselines in plain NumPy and scikit-learn. The tests hold the fast paths to these, too."""

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import brier_score_loss, roc_auc_score, roc_curve


def pmm(maps: np.ndarray, percentile: float = 99) -> np.ndarray:
    """Of (storm, point), by sorting the pool."""
    pool = np.sort(maps, axis=None)
    pool = pool[pool <= np.percentile(pool, percentile)]
    pool = pool[pool >= np.percentile(pool, 100 - percentile)]
    dealt = np.interp(np.linspace(0, len(pool) - 1, maps.shape[1]), np.arange(len(pool)), pool)
    _, group, sizes = np.unique(maps.mean(axis=0), return_inverse=True, return_counts=True)
    return (np.bincount(np.repeat(np.arange(len(sizes)), sizes), dealt) / sizes)[group]


def ranks(actual: np.ndarray, dummy: np.ndarray) -> np.ndarray:
    """Both sets' maps as average ranks, the actual first."""
    return rankdata(np.concatenate([actual, dummy]), axis=1)


def difference(ranked: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The chosen maps' composite less the others', in percentiles."""
    return (pmm(ranked[chosen]) - pmm(ranked[~chosen])) * 100 / ranked.shape[1]


def bootstrap(
    probability: np.ndarray, label: np.ndarray, track: np.ndarray, draws: int
) -> np.ndarray:
    """The AUC and Brier score of each resample of whole tracks, with its ROC curve worked out too."""
    rng, scores = np.random.default_rng(0), []
    for _ in range(draws):
        times = np.bincount(
            rng.integers(track.max() + 1, size=track.max() + 1), minlength=track.max() + 1
        )
        rows = np.repeat(np.arange(len(track)), times[track])
        roc_curve(label[rows], probability[rows])
        scores.append(
            [f(label[rows], probability[rows]) for f in (roc_auc_score, brier_score_loss)]
        )
    return np.array(scores)
