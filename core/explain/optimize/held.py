"""The parts of a storm that an optimisation must leave alone."""

import numpy as np

from hookecho.core.explain.optimize.physical import COUPLED, PhysicalSounding
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.model.spec import Input, Spec
from hookecho.core.support.errors import HookechoError

SOUNDING = "sounding"


def holdable(spec: Spec) -> list[str]:
    """Return every name that `hold` may have."""
    names = [name for source in spec.inputs for name in source.names]
    return [*names, SOUNDING] if spec.sounding else names


def _held_fields(spec: Spec, settings: Settings) -> set[str]:
    known = holdable(spec)
    for name in settings.hold:
        if name not in known:
            raise HookechoError(
                f"the model has no {name!r} to hold; choose from {', '.join(known)}"
            )
    held = set(settings.hold)
    if spec.sounding and SOUNDING in held:
        held |= set(spec.sounding.names)
    if settings.physical and PhysicalSounding.applies_to(spec.sounding) and held & set(COUPLED):
        held |= set(COUPLED)  # They could not go on agreeing if only some of them changed.
    return held


def _held_heights(source: Input, settings: Settings) -> np.ndarray:
    """Return whether each height of the gridded fields is held."""
    if source.vertical is None:
        raise HookechoError("the model's fields have no heights to hold; hold whole fields")
    heights = np.array(source.axes[source.vertical])
    matches = np.isclose(heights[:, None], settings.hold_heights, rtol=1e-4)
    for height in np.compress(~matches.any(axis=0), settings.hold_heights):
        raise HookechoError(
            f"the model has no {source.vertical} of {height:g} to hold; "
            f"choose from {', '.join(f'{each:g}' for each in heights)}"
        )
    return np.asarray(matches.any(axis=1))


def movable(spec: Spec, settings: Settings) -> list[np.ndarray]:
    """Return for each input whether its values may change, to broadcast against (field, *axes)."""
    held = _held_fields(spec, settings)
    masks = [
        np.reshape([name not in held for name in source.names], source.column("mean").shape)
        for source in spec.inputs
    ]
    if settings.hold_heights:
        # A field without heights is at none of them, and has to move as one.
        is_flat = spec.radar.column("flat", 0).astype(bool)
        masks[0] = masks[0] & (~_held_heights(spec.radar, settings)[:, None, None] | is_flat)
    if not any(mask.any() for mask in masks):
        raise HookechoError("everything is held, so nothing can change; hold less")
    return masks
