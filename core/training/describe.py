"""The spec of a network that is about to be trained: its inputs, and their statistics."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import RADAR_FIELDS, SOUNDING_FIELDS
from hookecho.core.dataset.fields import Field as Quantity
from hookecho.core.dataset.schema import RADAR_AXES, SOUNDING_AXES, is_simulated
from hookecho.core.model.inputs import read_fields
from hookecho.core.model.spec import Field, Input, Spec
from hookecho.core.support.blocks import spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.training.recipe import Recipe

_RADAR_SAMPLE, _SOUNDING_SAMPLE = 2048, 8192


def has_sounding(storms: xr.Dataset) -> np.ndarray:
    """Whether each scan has a whole sounding."""
    present = np.zeros(storms.sizes["storm"], bool)
    if SOUNDING_FIELDS.keys() <= storms.variables.keys():
        for rows in spans(len(present), 4096):
            values = read_fields(storms, list(SOUNDING_FIELDS), SOUNDING_AXES, rows)
            present[rows] = np.isfinite(values).all(axis=(1, 2))
    return present


def _input(
    storms: xr.Dataset, fields: Mapping[str, Quantity], axes: tuple[str, ...], rows: np.ndarray
) -> Input:
    first, second = np.zeros((2, len(fields), storms.sizes[axes[0]]))
    for part in spans(len(rows)):
        values = np.nan_to_num(
            read_fields(storms, list(fields), axes, rows[part]), posinf=0, neginf=0
        )
        values = values.reshape(*values.shape[:3], -1).astype(float)
        first += values.mean(axis=3).sum(axis=0) / len(rows)
        second += np.square(values).mean(axis=3).sum(axis=0) / len(rows)
    mean = first.mean(axis=1)
    deviation = np.sqrt(np.maximum(second.mean(axis=1) - mean**2, 0))
    described = [
        Field(
            name=name,
            units=quantity.units,
            mean=mean[k],
            deviation=deviation[k] or 1.0,
            minimum=quantity.minimum,
            maximum=quantity.maximum,
            climatology=first[k].astype(np.float32).tolist(),
        )
        for k, (name, quantity) in enumerate(fields.items())
    ]
    return Input(fields=described, axes={axis: storms[axis].values.tolist() for axis in axes})


def _spread(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: -(-len(rows) // most)]


def describe(
    storms: xr.Dataset, training: np.ndarray, sounded: np.ndarray, recipe: Recipe, name: str
) -> Spec:
    """The store's fields and grid, with statistics from an even sample of the training scans."""
    fields = {name: quantity for name, quantity in RADAR_FIELDS.items() if name in storms}
    if not fields:
        raise HookechoError(f"the storms have none of the radar fields {', '.join(RADAR_FIELDS)}")
    sounding = None
    if len(rows := training[sounded[training]]):
        sounding = _input(storms, SOUNDING_FIELDS, SOUNDING_AXES, _spread(rows, _SOUNDING_SAMPLE))
    return Spec(
        name=name,
        simulated=is_simulated(storms),
        radar=_input(storms, fields, RADAR_AXES, _spread(training, _RADAR_SAMPLE)),
        sounding=sounding,
        sounding_optional=recipe.withhold_sounding > 0,
        architecture=recipe.architecture,
    )
