"""The storms on the straight line from an original to its optimised form."""

import xarray as xr

from hookecho.core.explain.optimize.seeds import seeded
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.model.model import Model
from hookecho.core.model.predict import predict
from hookecho.core.support.errors import HookechoError


def partway(model: Model, original: xr.Dataset, optimised: xr.Dataset, share: float) -> xr.Dataset:
    """Return storms that have had only a share of their change.

    Parameters
    ----------
    model
        The model that they were optimised for.
    original, optimised
        The same storms, before and after `optimize`.
    share
        From 0, for the original, to 1.

    Returns
    -------
    xarray.Dataset
        `optimised` with those fields, their `probability`, and the attribute `share`. The histories
        are still those of the whole run.

    Raises
    ------
    HookechoError
        If the share is out of range, or the two sets aren't the same storms.
    """
    if not 0 <= share <= 1:
        raise HookechoError(f"the share must be from 0 to 1, not {share:g}")
    start = seeded(model, original, Settings())
    if start["storm"].values.tolist() != optimised["storm"].values.tolist():
        raise HookechoError("the original and optimised sets differ; give the same storms")
    names = [name for source in model.spec.inputs for name in source.names if name in optimised]
    mixed = optimised.drop_vars(["loss", "change_size"], errors="ignore").assign_attrs(share=share)
    for name in names:
        values = (1 - share) * start[name].values + share * optimised[name].values
        mixed[name] = optimised[name].variable.copy(data=values)
    return mixed.assign(probability=("storm", predict(model, mixed).values))
