"""What the importer records about each scan, besides the details that every store has."""

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.fields import gridded_fields
from hookecho.core.dataset.polar import CENTRE_UNITS, is_polar
from hookecho.core.dataset.schema import DETAILS, complete
from hookecho.core.support.blocks import spans
from hookecho.core.support.errors import HookechoError
from hookecho.data.radar.options import WINDOW
from hookecho.data.store.join import content

UNCOUNTED = np.int32(-1)

# Each variable, with its value when unknown.
PROVENANCE = {
    "motion_source": "",
    "mirrored": np.int8(0),
    "ground_height": np.nan,
    "site": "",
    "volume": "",
    "volume_rays": UNCOUNTED,
    "volume_seconds": np.int32(0),
}
COLUMNS = [*DETAILS, *PROVENANCE]


def _observed(storms: xr.Dataset) -> np.ndarray:
    """Return the share of each scan's reflectivity that isn't NaN, leaving out any margin."""
    if is_polar(storms.dims):
        return np.ones(storms.sizes["storm"], np.float32)
    if "reflectivity" not in gridded_fields(storms):
        return np.full(storms.sizes["storm"], np.nan, np.float32)
    window = storms["reflectivity"]
    for axis in {"y", "x"} & set(window.dims):
        margin = max(window.sizes[axis] - WINDOW, 0) // 2
        window = window.isel({axis: slice(margin, -margin or None)})
    shares = [window[part].notnull().mean(window.dims[1:]).values for part in spans(len(window))]
    return np.concatenate([[], *shares]).astype(np.float32)


def with_provenance(storms: xr.Dataset) -> xr.Dataset:
    """Return storms with `observed`, and with "unknown" for each of `PROVENANCE` that is absent."""
    count = storms.sizes["storm"]
    added = {}
    for name, unknown in PROVENANCE.items():
        blank = xr.Variable("storm", np.full(count, unknown, object if unknown == "" else None))
        variable = storms.variables.get(name, blank)
        if content(variable) != content(blank) or variable.dims not in ((), ("storm",)):
            raise HookechoError(f"has a variable {name}, a name that the import needs; rename it")
        added[name] = variable.set_dims({"storm": count}).copy(deep=True)
    if "observed" not in storms:
        added["observed"] = xr.Variable("storm", _observed(storms), {"units": "1"})
    added["ground_height"].attrs.setdefault("units", "m")
    return complete(storms.assign(added))


def stored_scans(store: xr.Dataset | None) -> pd.DataFrame:
    """Return the `COLUMNS` of those scans of a store that were imported from radar volumes."""
    if store is None:
        store = with_provenance(xr.Dataset(coords={"storm": np.array([], object)}))
    names = [*COLUMNS, *(name for name in CENTRE_UNITS if name in store)]
    details = pd.DataFrame({name: store[name].values for name in names}, store.indexes["storm"])
    return details[(details["site"] != "") & (details["motion_source"] != "")]
