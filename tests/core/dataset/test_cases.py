import numpy as np
import xarray as xr

from hookecho import core


def test_case_sets_take_one_scan_a_track():
    storms = xr.Dataset(
        {"label": ("storm", [1, 1, 1, 0, 0, -1, 0]), "track": ("storm", [*"aabcd", "", ""])}
    )
    probability = [0.8, 0.9, 0.2, 0.7, 0.1, 0.99, np.nan]
    found = {name: core.case_set(storms, probability, name).tolist() for name in core.CASE_SETS}
    assert list(found.values()) == [[1, 2], [2, 0], [3, 4], [4, 3]]
