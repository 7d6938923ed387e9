"""From hookecho's tensors to the arguments of a user's network."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hookecho.core.model.arrangement import Arrangement
from hookecho.core.model.held import extra_shape
from hookecho.core.model.resample import Resampler
from hookecho.core.model.spec import Input, Spec
from hookecho.core.model.wrapping import Layout, Wrapping
from hookecho.core.support.errors import HookechoError, naming


class Argument(NamedTuple):
    """One tensor of predictors that the network takes. It is passed by position if it has no name."""

    name: str | None
    source: int
    fields: list[int] | None
    """The positions of its fields, or None if it has them all."""
    arrangement: Arrangement


def _sizes(source: Input, shape: Sequence[int]) -> dict[str, int]:
    return dict(zip(("field", *source.axes), shape, strict=True))


def _arguments(layout: Layout, source: Input, index: int) -> list[Argument]:
    groups: dict[str | None, list[int]] = {}
    for position, predictor in enumerate(layout.fields):
        groups.setdefault(predictor.argument or layout.argument, []).append(position)
    flattened = getattr(layout, "column_maximum", False)
    found = []
    for name, fields in groups.items():
        sizes = _sizes(source, (len(fields), *source.shape[1:]))
        arrangement = Arrangement(layout.axes, layout.descending, sizes, flattened)
        found.append(Argument(name, index, fields if len(groups) > 1 else None, arrangement))
    return found


def _unscaling(layout: Layout, source: Input) -> Tensor | None:
    """Return the means and deviations that undo the z-scores, if the network scales for itself."""
    if layout.scaled is not False:
        return None
    pairs = torch.tensor([[each.mean, each.deviation] for each in layout.fields])
    return pairs.T.reshape(2, -1, *[1] * len(source.axes))


class Feed(nn.Module):
    """Resamples, unscales, marks what is missing, arranges, and adds the extra inputs.

    It takes the predictors and then the held tensors, all but the region aimed at.
    """

    def __init__(self, wrapping: Wrapping, spec: Spec, fixed: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        layouts = list(filter(None, (wrapping.radar, wrapping.sounding)))
        pairs = list(zip(layouts, spec.inputs, strict=True))
        self.arguments = [each for k, pair in enumerate(pairs) for each in _arguments(*pair, k)]
        self.unscalings = [_unscaling(*pair) for pair in pairs]
        self.missing = None if spec.missing is None else float(spec.missing)
        self.resampler = Resampler(spec.radar.shape[-2:]) if spec.resampling else None
        self.nothing = torch.from_numpy(spec.radar.standardise(spec.radar.nothing()))
        self.count = (
            len(pairs) + (spec.missing is not None) + len(spec.extras) + bool(spec.resampling)
        )

        self.extra_names = list(wrapping.extra)
        self.extras = {}
        for name, extra in spec.extras.items():
            sizes = _sizes(spec.radar, extra_shape(extra, spec.radar.shape[1:]))
            with naming(f"extra.{name}"):
                self.extras[name] = Arrangement(
                    extra.axes or wrapping.radar.axes, wrapping.radar.descending, sizes
                )
        # As buffers, the fixed arrays count towards the model's hash.
        for name, values in fixed.items():
            self.register_buffer(f"fixed_{self.extra_names.index(name)}", torch.from_numpy(values))
        names = [each.name for each in self.arguments if each.name] + self.extra_names
        if repeated := [name for name in names if names.count(name) > 1]:
            raise HookechoError(f"two inputs are named {repeated[0]}; give each its own name")

    def forward(self, *inputs: Tensor) -> tuple[list[Tensor], dict[str, Tensor]]:
        predictors = list(inputs[: len(self.unscalings)])
        held = [x.detach() for x in inputs[len(predictors) : self.count]]
        if self.resampler:
            placement = held.pop()
            predictors[0] = self.resampler(predictors[0], placement, self.nothing.to(placement))
            # Past the store's edge every value is missing, and every extra input is 0.
            outside = [1.0] * (self.missing is not None) + [0.0] * len(self.extras)
            held = list(map(self.resampler, held, [placement] * len(held), outside))
        for k, unscaling in enumerate(self.unscalings):
            if unscaling is not None:
                mean, deviation = unscaling.to(predictors[k].device)
                predictors[k] = predictors[k] * deviation + mean
        if self.missing is not None:
            predictors[0] = torch.where(held.pop(0) > 0.5, self.missing, predictors[0])

        positional = []
        named = {}
        for name, source, fields, arrange in self.arguments:
            x = arrange(predictors[source] if fields is None else predictors[source][:, fields])
            if name is None:
                positional.append(x)
            else:
                named[name] = x
        for k, name in enumerate(self.extra_names):
            if name in self.extras:
                named[name] = self.extras[name](held.pop(0))
            else:
                array = self.get_buffer(f"fixed_{k}")
                named[name] = array.expand(len(inputs[0]), *array.shape)
        return positional, named
