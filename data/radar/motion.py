"""Each scan's track and motion, from the best evidence that there is."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from hookecho.core.weather import tracking
from hookecho.data.radar.options import Options

MOTION = ["motion_u", "motion_v"]


def follow(scans: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Fill in the track, motion and motion_source of one radar's scans, as far as they can be."""
    scans = scans.assign(track=tracking.link(scans))
    motion = scans[MOTION].to_numpy(float, copy=True)
    source = scans["motion_source"].copy()

    def settle(name: str, find: Callable[[np.ndarray], np.ndarray]) -> None:
        """Give the motions that `find` returns to the scans that still have none."""
        wanting = (source == "").to_numpy()
        if wanting.any():
            motion[wanting] = find(wanting)
            source[wanting & np.isfinite(motion).all(axis=1)] = name

    settle("table", lambda rows: motion[rows])
    settle("track", lambda rows: tracking.track_motion(scans)[rows])
    given = options.motion
    if given is not None:
        settle("given", lambda rows: given)
    settle("neighbours", lambda rows: tracking.neighbours_motion(scans, motion)[rows])
    environment = options.environment
    if environment is not None:
        settle("bunkers", lambda rows: environment.motion(scans[rows]))
    if options.request.polar:
        source[source == ""] = "unknown"  # A sector isn't turned, so it needs no motion.
    return scans.assign(motion_u=motion[:, 0], motion_v=motion[:, 1], motion_source=source)
