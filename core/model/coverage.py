"""How much of each height was observed."""

import numpy as np
import xarray as xr

from hookecho.core.model.inputs import coverage_shares, model_window, read_input
from hookecho.core.model.model import Model
from hookecho.core.support.blocks import Progress, silent, spans


def coverage(model: Model, storms: xr.Dataset, progress: Progress = silent) -> xr.DataArray:
    """Return the share of each height that was observed, on a model's grid.

    Parameters
    ----------
    model : Model
        The model whose fields and grid count. Its network isn't run.
    storms : xarray.Dataset
        Storms, or one scan, that have the model's fields.
    progress : callable
        Called with the number of storms done and the number in all. It cancels by raising.

    Returns
    -------
    xarray.DataArray
        `coverage`, from 0 to 1, over `storm` and the model's vertical axis if it has one. It is that
        of the worst-observed field at each height. On a polar grid, where NaN is no echo, it is 1.

    Raises
    ------
    HookechoError
        If the storms don't suit the model.

    Examples
    --------
    >>> from hookecho import data
    >>> storms = data.simulate_storms(1, seed=1)
    >>> storms["vorticity"] = storms["vorticity"].where(storms["height"] > 2000)
    >>> coverage(data.teaching_model(), storms).values[0, :4]
    array([0., 0., 1., 1.])
    """
    source = model.spec.radar
    window = model_window(model.spec.model_copy(update={"sounding": None}), storms)
    dims = ["storm", *filter(None, [source.vertical])]
    shares = np.empty([window.sizes[dim] for dim in dims])
    for rows in spans(len(shares), 32, progress):
        found = coverage_shares(source, np.isnan(read_input(source, window, rows)))
        shares[rows] = found if source.vertical else found[:, 0]
    coords = {dim: window[dim].variable for dim in dims}
    return xr.DataArray(shares, coords, dims, "coverage", {"units": "1"})
