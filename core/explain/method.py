"""The methods of attribution by name, with their settings."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from hookecho.core.explain.methods import lrp, occlusion, sampled
from hookecho.core.explain.names import Name
from hookecho.core.model.engine import Engine
from hookecho.core.model.spec import Frozen

Baseline = Literal["no-echo", "mean", "climatology"]


class About(NamedTuple):
    title: str
    units: str
    uses_baseline: bool = False


METHODS = {
    "saliency": About("Saliency", "logit per standard deviation"),
    "dp/dx": About("Saliency, dp/dx", "probability per standard deviation"),
    "integrated-gradients": About("Integrated gradients", "logit", True),
    "smoothgrad": About("SmoothGrad", "logit per standard deviation"),
    "lrp": About("Relevance (LRP)", "logit"),
    "grad-cam": About("Grad-CAM", "logit"),
    "occlusion-field": About("Occlusion by field", "logit", True),
    "occlusion-height": About("Occlusion by height", "logit", True),
    "occlusion-patch": About("Occlusion by patch", "logit", True),
}


class Method(Frozen):
    """A method, and the settings of all of them."""

    name: Name = "saliency"
    baseline: Baseline = "no-echo"
    """What stands for "nothing there": a clear sky, each field's mean, or its mean by height."""
    samples: Annotated[int, Field(ge=1, le=1000)] = 50
    """Gradients taken by integrated gradients and SmoothGrad."""
    noise: PositiveFloat = 0.2
    """SmoothGrad's noise, in standard deviations."""
    seed: NonNegativeInt = 0
    epsilon: PositiveFloat = 0.01
    """LRP's stabiliser."""
    patch: PositiveInt = 4
    """The side of an occluded patch, in cells."""

    def __call__(
        self, engine: Engine, inputs: Sequence[Tensor], baselines: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The logits, and a map for each input. `baselines` have no sample axis."""
        if self.name in ("saliency", "dp/dx"):
            logit, maps = engine.gradient(inputs)
            if self.name == "dp/dx":  # p(1 - p) vanishes in float32 for a confident forecast
                slope = torch.sigmoid(logit.double()) * torch.sigmoid(-logit.double())
                maps = [each * slope.view(-1, *[1] * (each.ndim - 1)) for each in maps]
            return logit, maps
        if self.name == "integrated-gradients":
            maps = sampled.integrated_gradients(engine, inputs, baselines, self.samples)
        elif self.name == "smoothgrad":
            maps = sampled.smoothgrad(engine, inputs, self.samples, self.noise, self.seed)
        elif self.name == "lrp":
            maps = lrp.lrp(engine.module(), inputs, self.epsilon)
        elif self.name == "grad-cam":
            from hookecho.core.explain.methods.gradcam import grad_cam  # Captum is slow to import

            maps = grad_cam(engine.module(), inputs)
        else:
            part: Any = self.name.removeprefix("occlusion-")
            maps = occlusion.occlusion(engine, inputs, baselines, part, self.patch)
        return engine.logit(inputs), maps
