"""Paths and models as spec files and commands name them."""

from functools import partial
from pathlib import Path

from hookecho.core.model.load import load_model, load_wrapped
from hookecho.core.model.model import Model
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.files import PathOrText
from hookecho.data import bundled
from hookecho.data.download.samples import samples_folder

_SAMPLES = "$SAMPLES"
SAMPLE_NETWORKS = ("ai2es", "tornet-small")


def locate(folder: Path, path: Path) -> Path:
    """Return a path that a file in `folder` names. One under $SAMPLES is a fetched sample."""
    if path.parts[:1] != (_SAMPLES,):
        return folder / path.expanduser()
    sample = samples_folder().joinpath(*path.parts[1:])
    if not sample.exists():
        raise HookechoError(f"{sample} is not there yet; get it with `hookecho fetch`")
    return sample


def open_model(name: PathOrText) -> Model:
    """Open a model by its path, or one of those that hookecho knows by name.

    Parameters
    ----------
    name : str or path
        A model's folder or .toml spec. Unless there is a file of that name, "teaching" is the
        bundled model that learned on simulated storms, and "ai2es" and "tornet-small" are
        the sample networks, which `hookecho fetch` downloads.

    Returns
    -------
    Model

    Raises
    ------
    HookechoError
        If a file is missing or damaged, or a sample has not been fetched.

    Examples
    --------
    >>> open_model("teaching").spec.simulated
    True
    """
    path = Path(name)
    if str(name) == "teaching" and not path.exists():
        return bundled.teaching_model()
    if str(name) in SAMPLE_NETWORKS and not path.exists():
        path = bundled.FOLDER / f"{name}.toml"
    if path.suffix.lower() == ".toml":
        return load_wrapped(path, partial(locate, path.parent))
    return load_model(path)
