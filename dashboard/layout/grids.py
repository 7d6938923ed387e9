"""CSS grids that fill the window."""

from typing import Any

import panel as pn
from bokeh.models import Column
from panel.layout.base import ListPanel

FILL: dict[str, Any] = {"sizing_mode": "stretch_both", "margin": 0}
WIDE: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": 0}
DENSE = {"--text": "1"}
"""For parts that have no room for the projector mode's larger type."""
_WIDTHS = {
    "left": "clamp(236px,15vw,290px)*var(--side-scale,1)",
    "right": "clamp(340px,25vw,500px)",
}


class Grid(ListPanel):
    """A container that is laid out by its styles. It lacks the scrolling of a `pn.Column`."""

    _bokeh_model = Column
    _direction = "vertical"


def _tracks(sizes: str) -> str:
    """Let flexible tracks shrink below their content, or plots would never give space back."""
    return " ".join(f"minmax(0,{size})" if size.endswith("fr") else size for size in sizes.split())


def grid_styles(columns: str, rows: str, gap: int) -> dict[str, str]:
    """Return the styles of a grid whose tracks are given as in CSS."""
    return {
        "display": "grid",
        "grid-template-columns": _tracks(columns),
        "grid-template-rows": _tracks(rows),
        "gap": f"{gap}px",
        "min-width": "0",
        "min-height": "0",
    }


def grid(*items: Any, columns: str = "1fr", rows: str = "1fr", gap: int = 8, **styles: str) -> Any:
    """Deal items row by row into a grid. Further styles have _ in their names for -."""
    own = {name.replace("_", "-"): value for name, value in styles.items()}
    layout = grid_styles(columns, rows, gap) | own
    return Grid(*items, styles=layout, **FILL)


def row(*items: Any, columns: str = "", gap: int = 8) -> Any:
    """Put items side by side, as tall as the tallest."""
    columns = columns or "1fr " * len(items)
    return grid(*items, columns=columns, rows="auto", gap=gap, align_items="center")


def stack(*items: Any, gap: int = 10) -> Any:
    """Put items one above another. They scroll if the window is too short."""
    rows = "max-content " * len(items)
    return grid(*items, rows=rows, gap=gap, overflow="hidden auto", padding_top="6px")


def restyle(view: Any, styles: dict[str, str]) -> None:
    """Change some of a view's styles."""
    view.styles = view.styles | styles


def show(view: Any, shown: bool) -> None:
    """Show or hide a grid, without building it again."""
    restyle(view, {"display": "grid" if shown else "none"})


def plot(figure: Any) -> Any:
    """Return a pane in which a Bokeh figure fills its cell."""
    return pn.pane.Bokeh(figure, **FILL)


def over_lower_row(top: Any, middle: Any, lower: Any, height: str) -> Any:
    """Put a page's main picture between a strip and a row that the browser folds if it is short."""
    restyle(
        lower,
        {"height": height, "visibility": "var(--lower-visibility,inherit)", "align-self": "end"},
    )
    return grid(top, middle, lower, rows=f"auto 1fr calc({height}*var(--lower,1))", gap=4)


def columns(left: Any, centre: Any, right: Any, cover: Any) -> Any:
    """Lay a page out in columns, with `cover` over all but the left one. `right` may be None.

    The browser folds the side columns away, by setting `--left` or `--right` to 0. A folded column
    keeps its size, so its plots need no new layout.
    """
    sides = {"left": left} if right is None else {"left": left, "right": right}
    tracks = {}
    for name, view in sides.items():
        tracks[name] = f"calc(({_WIDTHS[name]}_+_12px)*var(--{name},1))"
        folding = {"visibility": f"var(--{name}-visibility,inherit)"}
        place = {"justify-self": "start" if name == "left" else "end", "max-width": "none"}
        restyle(view, {"width": f"calc({_WIDTHS[name]})", **folding, **place})
    restyle(cover, {"position": "absolute", "inset": "0", "grid-area": "1 / 2 / 2 / -1"})
    restyle(cover, {"z-index": "200", "pointer-events": "none"})
    page = grid(*filter(lambda view: view is not None, (left, centre, right, cover)), gap=0)
    widths = f"{tracks['left']} minmax(0,1fr) {tracks.get('right', '')}".replace("_", " ")
    restyle(page, {"grid-template-columns": widths, "position": "relative"})
    return page
