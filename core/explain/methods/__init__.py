"""The methods of attribution, and the table in which each one declares itself.

To add a method, write its function in a file here and give it an entry in `METHODS`. The function
takes an engine, one tensor of z-scores for each input as (storm, field, *axes), and its settings
by name. It returns the logits, and a signed map for each input.

This module imports none of those files, so that a command's help can list the methods at once.
"""

import pkgutil
from collections.abc import Callable
from typing import Any, Literal, NamedTuple


class MethodRecord(NamedTuple):
    """All that hookecho knows about one method.

    Attributes
    ----------
    title, units
        The method's name in a heading, and the units of its values.
    source
        Its function, as "file:function" in this folder.
    colour
        The colour of its curve. These are Paul Tol's, which colour-blind readers can tell apart.
    settings
        The settings of `Method` that it takes.
    needs
        What it needs of a model beyond forecasts and gradients, in words.
    result
        "map" has a value for each point. The others have one number for each "field", each
        "height", or each "column" through all fields and heights, and repeat it over that part.
    mixes_fields
        Whether all the fields get the same values.
    keeps_batch
        Whether it runs the network only on the storms as they come, and never on copies of one.
    """

    title: str
    units: str
    source: str
    colour: str
    settings: tuple[str, ...] = ()
    needs: str = ""
    result: Literal["map", "field", "height", "column"] = "map"
    mixes_fields: bool = False
    keeps_batch: bool = False

    @property
    def function(self) -> Callable[..., Any]:
        """The function, which is imported on first use."""
        return pkgutil.resolve_name(f"{__name__}.{self.source}")

    @property
    def uses_baseline(self) -> bool:
        """Whether the method compares the storm with a baseline."""
        return "baseline" in self.settings


_PER_DEVIATION = "logit per standard deviation"
METHODS = {
    "saliency": MethodRecord(
        "Saliency", _PER_DEVIATION, "saliency:of_logit", "#6655cc", keeps_batch=True
    ),
    "dp/dx": MethodRecord(
        "Saliency, dp/dx", "probability per standard deviation", "saliency:of_probability", "#332288",
        keeps_batch=True,
    ),
    "integrated-gradients": MethodRecord(
        "Integrated gradients", "logit", "sampled:integrated_gradients", "#cc6677",
        ("baseline", "samples"),
    ),
    "smoothgrad": MethodRecord(
        "SmoothGrad", _PER_DEVIATION, "sampled:smoothgrad", "#44aa99", ("samples", "noise", "seed")
    ),
    "lrp": MethodRecord(
        "Relevance (LRP)", "logit", "lrp:lrp", "#c9a227", ("epsilon",),
        needs="weighted layers with ReLU-like activations", keeps_batch=True,
    ),
    "grad-cam": MethodRecord(
        "Grad-CAM", "logit", "gradcam:grad_cam", "#aa4499", ("layer",),
        needs="a convolution over the grid's axes", mixes_fields=True, keeps_batch=True,
    ),
    "occlusion-field": MethodRecord(
        "Occlusion by field", "logit", "occlusion:by_field", "#3f9fd8", ("baseline",),
        result="field",
    ),
    "occlusion-height": MethodRecord(
        "Occlusion by height", "logit", "occlusion:by_height", "#999933", ("baseline",),
        needs="a vertical axis", result="height", mixes_fields=True,
    ),
    "occlusion-patch": MethodRecord(
        "Occlusion by patch", "logit", "occlusion:by_patch", "#d55e00", ("baseline", "patch"),
        result="column", mixes_fields=True,
    ),
}  # fmt: skip
"""Each method's record, by name."""
