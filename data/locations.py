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


def locate(folder: Path, path: Path) -> Path:
    """A path from a file in `folder`. One that starts with $SAMPLES is among the fetched samples."""
    if path.parts[:1] != (_SAMPLES,):
        return folder / path.expanduser()
    if not (found := samples_folder().joinpath(*path.parts[1:])).exists():
        raise HookechoError(f"{found} is not there yet; get it with `hookecho fetch`")
    return found


def open_model(name: PathOrText) -> Model:
    """A model's folder or .toml spec, or by name the "teaching" model or the "ai2es" sample."""
    path = Path(name)
    if str(name) == "teaching" and not path.exists():
        return bundled.teaching_model()
    if str(name) == "ai2es" and not path.exists():
        path = bundled.FOLDER / "ai2es.toml"
    return (
        load_wrapped(path, partial(locate, path.parent))
        if path.suffix == ".toml"
        else load_model(path)
    )
