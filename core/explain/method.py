"""A method of attribution together with its settings."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from hookecho.core.dataset.polar import is_polar
from hookecho.core.explain.methods import METHODS
from hookecho.core.explain.methods.protocol import Explained, UnsuitedError
from hookecho.core.explain.names import Name
from hookecho.core.model.engine import Engine
from hookecho.core.model.held import Holding
from hookecho.core.model.model import Model
from hookecho.core.model.spec import Frozen, Spec
from hookecho.core.support.blocks import spans
from hookecho.core.support.errors import HookechoError, checked

Baseline = Literal["no-echo", "mean", "climatology"]


def baselines(spec: Spec, kind: Baseline) -> list[Tensor]:
    """Return each input's z-scores for "nothing there". With "no-echo" the sounding is withheld."""
    scores = [np.zeros(source.shape, np.float32) for source in spec.inputs]
    if kind == "no-echo" and is_polar(spec.radar.axes) and isinstance(spec.missing, float):
        scores[0] += spec.missing  # On this grid, a gate without echo is a missing value.
    elif kind == "no-echo":
        scores[0] += spec.radar.standardise(spec.radar.nothing())
    elif kind == "climatology":
        scores = [source.standardise(source.climatology()) for source in spec.inputs]
    return [torch.from_numpy(values) for values in scores]


class Method(Frozen):
    """A method of attribution and its settings.

    `METHODS[name].settings` lists the settings that each method takes. `attribute` refuses a
    method in which any other has been changed.

    Attributes
    ----------
    name
        One of `METHODS`.
    baseline
        What stands for "nothing there": "no-echo" is each field's own such value, without a
        sounding; "mean" is its training mean; and "climatology" is its mean at each height.
    samples
        The number of gradients that integrated gradients and SmoothGrad take, up to 1,000.
    noise, seed
        SmoothGrad's noise in standard deviations, and the seed that draws it.
    epsilon
        LRP's stabiliser.
    patch
        The side of an occluded patch, in cells.
    layer
        The layer of Grad-CAM, one of `grad_cam_layers`. By default it is the last feature map.

    Examples
    --------
    >>> Method(name="smoothgrad", samples=20).samples
    20
    >>> Method.taking("saliency", baseline="mean") == Method()
    True
    """

    name: Name = "saliency"
    baseline: Baseline = "no-echo"
    samples: Annotated[int, Field(ge=1, le=1000)] = 50
    noise: PositiveFloat = 0.2
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    epsilon: PositiveFloat = 0.01
    patch: Annotated[int, Field(ge=1, le=10_000)] = 4
    layer: str = ""

    @classmethod
    def taking(cls, name: str, **offered: Any) -> Self:
        """Return the named method with those of the offered settings that it takes."""
        taken = METHODS[checked(cls, {"name": name}).name].settings
        return checked(cls, {"name": name} | {key: offered[key] for key in taken if key in offered})

    @classmethod
    def of(cls, method: "str | Method", **settings: Any) -> Self:
        """Return a method, or the one of that name, with these settings. Refuse any it won't use."""
        given = dict(method) if isinstance(method, Method) else {"name": method}
        made = checked(cls, given | settings)
        taken = METHODS[made.name].settings
        for key in made.model_dump(exclude_defaults=True, exclude={"name", *taken}):
            takers = " or ".join(name for name in METHODS if key in METHODS[name].settings)
            raise HookechoError(f"{made.name} takes no {key}; leave it out, or choose {takers}")
        return made

    def _unsuited(self, cause: str = "") -> HookechoError:
        record = METHODS[self.name]
        cause = f"but this model {cause}" if cause else "which this model lacks"
        return HookechoError(f"{record.title} needs {record.needs}, {cause}; choose another method")

    def baselines_for(self, spec: Spec) -> list[Tensor]:
        """Return the baselines to call the method with, and refuse a grid that it can't divide."""
        record = METHODS[self.name]
        if record.result == "height" and not spec.radar.vertical:
            raise self._unsuited()
        if record.uses_baseline:
            return baselines(spec, self.baseline)
        return [torch.empty(0)] * len(spec.inputs)

    def refusal(self, model: Model) -> str:
        """Return why the method doesn't suit a model, or "" if it does."""
        if METHODS[self.name].needs:
            blank = [x[None] for x in model.blank_inputs()]
            try:
                self(model.engine, blank, self.baselines_for(model.spec))
            except HookechoError as error:
                return str(error)
        return ""

    def __call__(
        self, engine: Engine, inputs: Sequence[Tensor], baselines: Sequence[Tensor]
    ) -> Explained:
        """Return the logits, and a map for each input that has a baseline.

        `baselines` have no storm axis. Any inputs beyond them are held as they are.
        """
        record = METHODS[self.name]
        count = len(baselines)
        if len(inputs) > count:
            storms = len(inputs[0])
            results = []
            for rows in spans(storms, storms if record.keeps_batch else 1):
                part = [x[rows] for x in inputs]
                results.append(self(Holding(engine, part[count:]), part[:count], baselines))
            logits, maps = zip(*results, strict=True)
            return torch.cat(logits), [torch.cat(each) for each in zip(*maps, strict=True)]
        settings = {key: getattr(self, key) for key in record.settings}
        if record.uses_baseline:
            settings["baseline"] = baselines
        try:
            return record.function(engine, inputs, **settings)
        except UnsuitedError as error:
            raise self._unsuited(str(error)) from None
