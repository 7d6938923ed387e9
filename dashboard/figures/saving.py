"""Writing figures to files."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.files import PathOrText, require_free, writing
from hookecho.dashboard.figures.paper import save

_DOTS_AN_INCH = 300


def require_figure_path(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a name that a figure can't be saved under."""
    if path.suffix.lower() not in (".eps", ".png", ".pdf", ".svg"):
        raise HookechoError(f"{path}: end a figure's name in .eps, .png, .pdf or .svg")
    require_free(path, overwrite)


def figure_bytes(figure: Figure, kind: str, dpi: int = _DOTS_AN_INCH) -> bytes:
    """Return a figure as the contents of an "eps", "png", "pdf" or "svg" file."""
    contents = io.BytesIO()
    save(figure, contents, format=kind, dpi=dpi)
    return contents.getvalue()


def save_figure(figure: Figure, path: PathOrText, overwrite: bool = False) -> None:
    """Save any Matplotlib figure at 300 dots an inch, with TrueType fonts and no Type 3.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The figure.
    path : str or Path
        A name that ends in .eps, .png, .pdf or .svg. The file appears whole or not at all.
    overwrite : bool
        Whether to replace a file of that name.

    Raises
    ------
    HookechoError
        If the name has another ending or is taken, or if the file can't be written.
    """
    require_figure_path(Path(path), overwrite)
    contents = figure_bytes(figure, Path(path).suffix.lower().removeprefix("."))
    with writing(path, overwrite) as draft:
        draft.write_bytes(contents)
