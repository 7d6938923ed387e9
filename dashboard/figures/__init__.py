"""Figures for print, drawn by Matplotlib from results. Pages, commands and scripts share them."""

from pathlib import Path

from matplotlib.figure import Figure

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.files import PathOrText, require_free, writing
from hookecho.dashboard.figures.radar import neurons_figure, sheets_figure
from hookecho.dashboard.figures.scores import deletion_figure, skill_figure
from hookecho.dashboard.figures.study import study_figure

__all__ = [
    "deletion_figure",
    "neurons_figure",
    "require_figure_path",
    "save_figure",
    "sheets_figure",
    "skill_figure",
    "study_figure",
]


def require_figure_path(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a name that a figure can't be saved under."""
    if path.suffix not in (".png", ".pdf", ".svg"):
        raise HookechoError(f"{path}: end a figure's name in .png, .pdf or .svg")
    require_free(path, overwrite)


def save_figure(figure: Figure, path: PathOrText, overwrite: bool = False) -> None:
    """At 300 dots an inch, in the format that the name ends in."""
    require_figure_path(Path(path), overwrite)
    with writing(path, overwrite) as draft:
        figure.savefig(draft, dpi=300)
