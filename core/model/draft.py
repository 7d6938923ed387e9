"""Drafting a spec file: the layouts that a network might take are tried, until one fits."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
import xarray as xr
from torch import nn

from hookecho.core.dataset.fields import grid_axes, sounding_fields
from hookecho.core.model.feed import Feed
from hookecho.core.model.from_store import filled_from
from hookecho.core.model.held import trial_inputs
from hookecho.core.model.keras_network import KerasNetwork
from hookecho.core.model.load import adapted, wrapped_spec
from hookecho.core.model.trial import MisfitError, running
from hookecho.core.model.user_code import Locate, load_network
from hookecho.core.model.wrapping import Wrapping
from hookecho.core.support.errors import HookechoError, checked

Keys = dict[str, Any]


def _layouts(axes: Sequence[str], fields: int) -> Iterator[Keys]:
    """Yield the usual ways to lay out a grid, with the channels first or last."""
    *vertical, row, column = axes
    folded = ["field"]
    for axis in vertical:
        folded = [f"field*{axis}", f"{axis}*field"] if fields > 1 else [axis]
    for channels in folded:
        yield {"axes": [channels, row, column]}
        yield {"axes": [row, column, channels]}
    if vertical:
        yield {"axes": ["field", *vertical, row, column]}
        yield {"axes": [row, column, *vertical, "field"]}
        yield {"axes": [*vertical, row, column, "field"]}
    elif fields == 1:
        yield {"axes": [row, column]}
    if vertical == ["height"]:
        yield {"axes": ["field", row, column], "column_maximum": True}
        yield {"axes": [row, column, "field"], "column_maximum": True}


def _reading(output: Any) -> Keys:
    """Return the likeliest keys of [output], but for `kind`, given what the network returned."""
    keys: Keys = {}
    if isinstance(output, Mapping | tuple | list):
        keys["key"] = next(iter(output)) if isinstance(output, Mapping) else 0
        output = output[keys["key"]]
    shape = list(getattr(output, "shape", ()))
    # Classes are the first or the last axis after the storms, unless there is only a map.
    if len(shape) in (2, 4, 5):
        axis = -1 if shape[-1] < shape[1] else 1
        if shape.pop(axis) > 1:
            keys["class_axis"] = axis
    return keys | ({"reduce": "max"} if any(size > 1 for size in shape[1:]) else {})


def _fitted(keys: Keys, network: nn.Module, locate: Locate) -> Keys:
    """Return the keys with the reading of the output, if the network then passes its trial."""
    wrapping = checked(Wrapping, keys)
    spec = wrapped_spec(wrapping)
    feed = Feed(wrapping, spec, {})
    with running(feed, spec), torch.no_grad():
        reading = keys["output"] | _reading(network(*feed(*trial_inputs(spec))[0]))

    def tried(kind: str) -> Keys:
        found = keys | {"output": reading | {"kind": kind}}
        adapted(checked(Wrapping, found), network, locate, "")
        return found

    try:
        return tried("logit")
    except HookechoError:
        with suppress(HookechoError):
            return tried("probability")
        raise


def _takes_two(network: nn.Module) -> bool:
    if isinstance(network, KerasNetwork):
        return len(getattr(network.network, "inputs", ())) == 2
    parameters = inspect.signature(network.forward).parameters.values()
    return sum(each.default is each.empty for each in parameters) == 2


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(
        float(f"{value:.7g}") if isinstance(value, float) else value, ensure_ascii=False
    )


def _text(keys: Keys, doubts: Sequence[str]) -> str:
    lines = ["# A draft. The network runs on it, but only you know how it was trained. Check:"]
    lines += [f"# - {doubt}" for doubt in doubts]
    tables = [name for name in ("radar", "sounding", "output") if name in keys]
    lines += [f"{key} = {_toml(value)}" for key, value in keys.items() if key not in tables]
    for name in tables:
        lines += ["", f"[{name}]"]
        lines += [f"{key} = {_toml(value)}" for key, value in keys[name].items() if key != "fields"]
        if "fields" in keys[name]:
            lines += ["fields = [", *(f"    {_toml(each)}," for each in keys[name]["fields"]), "]"]
    return "\n".join(lines) + "\n"


def _doubts(fits: Sequence[Keys]) -> list[str]:
    """Return what neither the network nor the store can tell."""
    doubts = [
        "the order of `fields`, and their `mean` and `deviation`, which are the store's;",
        "which way the grid faced (`descending`, `frame`), and how gaps were shown (`missing`);",
    ]
    for other in fits[1:]:
        flattened = " with `column_maximum`" if "column_maximum" in other["radar"] else ""
        doubts.append(f"`axes`, since it also runs on {_toml(other['radar']['axes'])}{flattened};")
    output = fits[0]["output"]
    if "key" in output:
        doubts.append("`key`, which is the first of its outputs;")
    if "class_axis" in output:
        doubts.append("that the event is class 1 (`class_index`);")
    return [*doubts, "what it forecasts (`event`)."]


def draft_spec(keys: Keys, storms: xr.Dataset, locate: Locate) -> str:
    """Return the text of a spec file that loads, for the network that `keys` name.

    `keys` are the spec's as far as they are known. The storms supply the fields, their scaling and
    the grid. What can't be told from either is listed in a comment at the top.
    """
    keys = filled_from(storms, keys | {"output": {"kind": "logit"}})
    layouts = list(_layouts(grid_axes(storms), len(keys["radar"]["fields"])))
    candidates = [keys | {"radar": layout | keys["radar"]} for layout in layouts]
    network = load_network(checked(Wrapping, candidates[0]), locate).eval()
    if _takes_two(network) and sounding_fields(storms):
        sounding = filled_from(storms, {"radar": None, "sounding": {}})["sounding"]
        candidates = [
            each | {"sounding": {"axes": axes} | sounding}
            for each in candidates
            for axes in (["field", "level"], ["level", "field"])
        ]
    fits: list[Keys] = []
    errors = []
    for candidate in candidates:
        try:
            if all(candidate["radar"] != each["radar"] for each in fits):
                fits.append(_fitted(candidate, network, locate))
        except HookechoError as error:
            errors.append(error)
    if fits:
        return _text(fits[0], _doubts(fits))
    # An error that isn't about shapes comes from a layout that the network did take.
    for problem in errors:
        if not isinstance(problem, MisfitError):
            raise problem
    names = ", ".join(field["name"] for field in keys["radar"]["fields"])
    raise HookechoError(
        f"the network takes no usual layout of {names}; choose its inputs with --field, --height "
        f"and --size, or write the spec by hand. At the first try, {errors[0]}"
    )
