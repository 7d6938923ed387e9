"""The true chance of a tornado. Nothing else about a simulated storm bears on its label."""

import numpy as np
from scipy.special import expit

from hookecho.data.simulator.environment import Indices


def environment_score(indices: Indices) -> np.ndarray:
    """Return how much an environment favours tornadoes.

    It is about 0 for the median supercell without a tornado, and 2 for one with a significant one.
    """
    return (
        0.045 * (np.sqrt(indices.cape) - 38)
        - 1.3 * (np.maximum(indices.lcl, 1000) - 1250) / 1000
        + 0.15 * (np.sqrt(np.maximum(indices.helicity, 0)) - 9)
        + 0.08 * (np.minimum(indices.shear, 35) - 22.5)
    )


def tornado_probability(
    rotation: np.ndarray, echo_top: np.ndarray, discreteness: np.ndarray, environment: np.ndarray
) -> np.ndarray:
    """Return the true chance of a tornado.

    `rotation` is the low-level vorticity in 1/s, `echo_top` is in metres, `discreteness` runs from
    0 to 1, and `environment` is an `environment_score`.
    """
    return expit(
        -5.25
        + 1.0 * (rotation * 1000 - 3)
        + 0.3 * (echo_top / 1000 - 12)
        + 1.5 * (discreteness - 0.5)
        + 1.4 * environment
    )
