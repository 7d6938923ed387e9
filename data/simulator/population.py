"""The tracks of an archive, and the numbers from which each scan is painted."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hookecho.core.dataset.schema import LEVELS
from hookecho.data.simulator import environment, labels
from hookecho.data.simulator.draws import Draws

SHORTEST_TRACK = 3
LONGEST_TRACK = 7
SCAN_MINUTES = 5
_EPOCH = np.datetime64("2000-01-01", "m")
_YEARS = 8

# Rotation is the median low-level vorticity (1/s) and top the mean echo top (m). Instability and
# windiness scale the supercells' environment; deviation is the motion right of the shear (m/s).
MODES = pd.DataFrame(
    [
        ("supercell", 0.24, 0.0032, 13200, 0.70, 1.00, 1.00, 7.5),
        ("squall line", 0.15, 0.0019, 11400, 0.10, 0.85, 0.85, 2.0),
        ("bow echo", 0.08, 0.0027, 11800, 0.15, 1.00, 0.95, 3.0),
        ("cluster", 0.27, 0.0011, 10800, 0.30, 0.80, 0.60, 1.5),
        ("weak cell", 0.26, 0.0006, 8000, 0.70, 0.50, 0.50, 0.0),
    ],
    columns=[
        "mode",
        "share",
        "rotation",
        "top",
        "discreteness",
        "instability",
        "windiness",
        "deviation",
    ],
)


class Population(NamedTuple):
    """A row for each scan, and the sounding variables as (track, level)."""

    scans: pd.DataFrame
    soundings: dict[str, np.ndarray]


def draw_population(count: int, seed: int) -> Population:
    """Return the first `count` scans of the endless archive that `seed` defines."""
    lengths = Draws(seed, count // SHORTEST_TRACK + 1).uniform(
        "length", SHORTEST_TRACK, LONGEST_TRACK + 1
    )
    ends = np.cumsum(lengths.astype(int))
    track = np.searchsorted(ends, np.arange(count), side="right")
    scan = np.arange(count) - np.insert(ends, 0, 0)[track]
    draws = Draws(seed, int(track[-1]) + 1)

    kinds = MODES.iloc[np.searchsorted(MODES["share"].cumsum()[:-1], draws.uniform("mode"))]
    mode = {name: column.to_numpy() for name, column in kinds.items()}
    indices = environment.draw_indices(draws, mode["instability"], mode["windiness"])
    wind = environment.build_winds(draws, indices)
    indices = indices._replace(helicity=environment.helicity(wind))
    stray = draws.normal("motion u") + 1j * draws.normal("motion v")
    motion = environment.bunkers_motion(wind, mode["deviation"]) + 1.2 * stray
    outflow = wind[:, (LEVELS >= 7000) & (LEVELS <= 11000)].mean(axis=1) - motion

    def evolving(name: str) -> np.ndarray:
        """Return a standard normal variable that waxes or wanes along each track."""
        phase = 0.14 * (scan - 2)
        middle = draws.normal(name)[track]
        trend = draws.normal(f"{name} trend")[track]
        return middle * np.cos(phase) + trend * np.sin(phase)

    # Storms grow taller in unstable air and spin faster in helical air, but only on average.
    spin = mode["rotation"] * np.exp((np.sqrt(np.maximum(indices.helicity, 0)) - 9) / 60)
    rotation = np.minimum(spin[track] * np.exp(0.4 * evolving("rotation")), 0.011)
    top = mode["top"] + 45 * (np.sqrt(indices.cape) - 40)
    echo_top = np.clip(top[track] + 1200 * evolving("echo top"), 5000, 17000)
    discreteness = np.clip(mode["discreteness"] + 0.2 * draws.normal("discreteness"), 0, 1)[track]
    score = labels.environment_score(indices)[track]
    chance = labels.tornado_probability(rotation, echo_top, discreteness, score)
    start = draws.uniform("start", 0, _YEARS * 365 * 1440 / SCAN_MINUTES).astype(int)

    scans = pd.DataFrame(
        {
            "number": track,
            "scan": scan,
            "mode": mode["mode"][track],
            "low_level_rotation": rotation,
            "echo_top": echo_top,
            "discreteness": discreteness,
            "environment": score,
            "true_probability": chance,
            # One draw decides a whole track, so that neighbouring scans mostly agree.
            "label": (draws.uniform("fate")[track] < chance).astype(np.int8),
            "time": (_EPOCH + (start[track] + scan) * SCAN_MINUTES).astype("datetime64[ns]"),
            "motion_u": motion.real[track],
            "motion_v": motion.imag[track],
            "outflow": np.angle(outflow / motion)[track],
        }
    )
    soundings = environment.build_thermodynamics(draws, indices)
    soundings |= {"u_wind": wind.real, "v_wind": wind.imag}
    return Population(scans, {name: v.astype(np.float32) for name, v in soundings.items()})
