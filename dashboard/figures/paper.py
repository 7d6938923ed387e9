"""Laying a figure out in inches, on a sheet of its own or on part of a user's figure."""

import io
import itertools
import string
import textwrap
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from hookecho.core.support.errors import HookechoError

Into = FigureBase | Axes | Sequence[Axes] | np.ndarray | None
"""Where a figure is drawn. None makes a new figure."""
MATPLOTLIB_LOCK = threading.RLock()
"""Matplotlib's settings and fonts are shared, so one thread at a time draws or saves."""
TICK_SIZE = 7
_LINE = 0.15
_LETTERS_AN_INCH = 15.5
_MARGIN = 0.08


def save(figure: Figure, *arguments: Any, **options: Any) -> None:
    """Save any figure with TrueType fonts, since journals refuse the default, which is Type 3."""
    with MATPLOTLIB_LOCK, mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        Figure.savefig(figure, *arguments, **options)


class PaperFigure(Figure):
    """A figure that embeds TrueType fonts however it is saved, and shows itself in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Save the figure, as `matplotlib.figure.Figure.savefig` does."""
        save(self, *arguments, **options)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def words(fontsize: float = 8, **options: Any) -> dict[str, Any]:
    """Return the options for text that may be a user's, which is never taken for mathematics."""
    return {"parse_math": False, "usetex": False, "fontsize": fontsize, **options}


def wrapped(text: str, inches: float) -> list[str]:
    """Break text of the usual size into lines that fit a width."""
    return textwrap.wrap(text, max(int(inches * _LETTERS_AN_INCH), 12))


@dataclass
class Region:
    """A rectangle of a figure or an Axes, in inches from its bottom left, that is cut into parts."""

    host: Any
    left: float
    bottom: float
    width: float
    height: float

    def cut(self, side: Literal["left", "right", "top", "bottom"], inches: float) -> "Region":
        """Take a strip off one side, and return it."""
        start, size = ("left", "width") if side in ("left", "right") else ("bottom", "height")
        rest = getattr(self, size) - inches
        if rest <= 0:
            raise HookechoError(
                "there is too little room to draw into; give a larger part of the figure, or show less"
            )
        strip = replace(self)
        setattr(strip, size, inches)
        setattr(self, size, rest)
        if side == start:
            setattr(self, start, getattr(self, start) + inches)
        else:
            setattr(strip, start, getattr(strip, start) + rest)
        return strip

    def inside(
        self, left: float = 0, right: float = 0, top: float = 0, bottom: float = 0
    ) -> "Region":
        """Return what lies within some margins."""
        inner = replace(self)
        inner.cut("left", left)
        inner.cut("right", right)
        inner.cut("top", top)
        inner.cut("bottom", bottom)
        return inner

    def split(self, side: Literal["left", "top"], weights: Sequence[float]) -> list["Region"]:
        """Return columns from the left, or rows from the top, with sizes in these proportions."""
        rest = replace(self)
        unit = (self.width if side == "left" else self.height) / sum(weights)
        return [*(rest.cut(side, unit * weight) for weight in weights[:-1]), rest]

    def _fractions(self) -> Any:
        inches = self.host.bbox.size / self.host.figure.dpi
        return tuple(
            np.array([self.left, self.bottom, self.width, self.height]) / np.tile(inches, 2)
        )

    def add_axes(self, _: object = None, **options: Any) -> Any:
        """Return new Axes that fill the region. MetPy calls this as it would a figure's method."""
        add = self.host.inset_axes if isinstance(self.host, Axes) else self.host.add_axes
        axes = add(self._fractions(), **options)
        axes.set_in_layout(False)
        axes.tick_params(labelsize=TICK_SIZE, length=2.5, pad=2)
        return axes

    def write(self, lines: Sequence[str], **options: Any) -> None:
        """Write lines of text from the top left corner."""
        left, bottom, _, height = self._fractions()
        frame = self.host.transAxes if isinstance(self.host, Axes) else self.host.transSubfigure
        style = words(va="top", transform=frame, in_layout=False, **options)
        self.host.text(left, bottom + height, "\n".join(lines), **style)


Letters = Iterator[str]


def panel_letters() -> Letters:
    """Yield "(a) " to "(z) ", then "(aa) " and so on."""
    for length in itertools.count(1):
        for letters in itertools.product(string.ascii_lowercase, repeat=length):
            yield f"({''.join(letters)}) "


class Part(NamedTuple):
    """Something to draw in a region, with the size in inches that suits it."""

    width: float
    height: float
    draw: Callable[[Region, Letters], None]


def _combined(parts: Sequence[Part], side: Literal["left", "top"]) -> Part:
    sizes = np.array([(part.width, part.height) for part in parts])
    along = int(side == "top")

    def draw(region: Region, letters: Letters) -> None:
        for part, place in zip(parts, region.split(side, sizes[:, along].tolist()), strict=True):
            part.draw(place, letters)

    whole = sizes.max(axis=0)
    whole[along] = sizes[:, along].sum()
    return Part(whole[0], whole[1], draw)


def beside(parts: Sequence[Part]) -> Part:
    """Return parts from left to right."""
    return _combined(parts, "left")


def stacked(parts: Sequence[Part]) -> Part:
    """Return parts from the top down."""
    return _combined(parts, "top")


def given_axes(into: Into) -> list[Axes]:
    """Return the Axes that a user gave, row by row. There are none if `into` is a figure."""
    if into is None or isinstance(into, FigureBase):
        return []
    found = np.array(into, object).ravel().tolist()
    if not found or not all(isinstance(each, Axes) for each in found):
        raise HookechoError(
            f"can't draw into a {type(into).__name__}; give a Matplotlib Figure, SubFigure or Axes"
        )
    return found


def write_below(axes: Axes, notes: Sequence[str]) -> None:
    """Write notes under a user's Axes, where a layout engine leaves room for them."""
    lines = wrapped(" ".join(notes), axes.bbox.width / axes.figure.dpi)
    axes.annotate(
        "\n".join(lines),
        (0, 0),
        (0, -4),
        xycoords=("axes fraction", axes.xaxis.label),
        textcoords="offset points",
        va="top",
        gid="notes",
        **words(TICK_SIZE),
    )


def draw_sheet(part: Part, notes: Sequence[str], into: Into) -> Figure:
    """Draw a part over its notes, and return the figure that they are on."""
    text = " ".join(notes)
    host: Any = into
    if axes := given_axes(into):
        if len(axes) > 1:
            raise HookechoError("this figure lays out its own parts; give one Axes or a SubFigure")
        host = axes[0]
        host.set_axis_off()
    elif into is None:
        foot = _LINE * len(wrapped(text, part.width))
        size = (part.width + 2 * _MARGIN, part.height + foot + 2 * _MARGIN)
        host = PaperFigure(size)
        host.set_layout_engine("none")
    with MATPLOTLIB_LOCK:
        width, height = host.bbox.size / host.figure.dpi
        region = Region(host, 0, 0, width, height).inside(_MARGIN, _MARGIN, _MARGIN, _MARGIN)
        if lines := wrapped(text, region.width + 1e-6):
            region.cut("bottom", _LINE * len(lines)).write(lines, gid="notes")
        part.draw(region, panel_letters())
    return host.figure.figure
