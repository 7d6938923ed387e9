"""The layers at which Grad-CAM can look into a model."""

from hookecho.core.explain.methods.gradcam import find_layers
from hookecho.core.model.held import Holding
from hookecho.core.model.model import Model
from hookecho.core.model.native import NativeModel
from hookecho.core.support.errors import HookechoError


def _layers(model: Model) -> tuple[dict[str, str], str]:
    """Return each layer's name with its path, and the name of the default."""
    blank = [x[None] for x in model.blank_inputs()]
    count = len(model.spec.inputs)
    sources, defaults = find_layers(Holding(model.engine, blank[count:]), blank[:count])
    paths = {path: path for path, source in sources.items() if source == 0}
    if isinstance(model, NativeModel):
        paths = {name: path for name, path in model.kernels.items() if path in paths}
    return paths, next((name for name, path in paths.items() if path == defaults.get(0)), "")


def grad_cam_layers(model: Model) -> list[str]:
    """Return the names that Grad-CAM's setting `layer` may have.

    Parameters
    ----------
    model
        The model to look into.

    Returns
    -------
    list of str
        The default, and then the other layers over the gridded input, from last to first. A layer
        that runs twice is also there as "name #2". The list is empty if Grad-CAM doesn't apply.

    Examples
    --------
    >>> from hookecho import data
    >>> grad_cam_layers(data.teaching_model())
    ['radar 3', 'radar 2', 'radar 1']
    """
    paths, default = _layers(model)
    return [default, *(name for name in reversed(paths) if name != default)] if default else []


def chosen_layer(model: Model, name: str) -> tuple[str, str]:
    """Return the name and the path of a layer, or of the default. Both are "" if there is none."""
    paths, default = _layers(model)
    if name and default and name not in paths:
        raise HookechoError(
            f"Grad-CAM has no layer {name!r} in this model; choose from "
            f"{', '.join(grad_cam_layers(model))}"
        )
    return (name or default, paths[name or default]) if default else ("", "")
