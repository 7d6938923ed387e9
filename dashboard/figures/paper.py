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
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

from hookecho.core.support.errors import HookechoError

Into = FigureBase | Axes | Sequence[Axes] | np.ndarray | None
"""Where a figure is drawn. None makes a new figure."""
MATPLOTLIB_LOCK = threading.RLock()
"""Matplotlib's settings and fonts are shared, so one thread at a time draws or saves."""
PAGE_WIDTH = 7.0
"""The inches across a journal's page, within a figure's own margins."""
TICK_SIZE = 7
_LINE = 0.15
_LETTERS_AN_INCH = 15.5
_MARGIN = 0.08
_LEAST_SHARE = 0.45
"""A user's region must have this share of the area that suits what is drawn in it."""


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


def small_ticks(axes: Axes) -> None:
    """Give some Axes the ticks that all the figures have."""
    axes.tick_params(labelsize=TICK_SIZE, length=2.5, pad=2)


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

    def fractions(self) -> Any:
        """Return the left, bottom, width and height as fractions of the host."""
        inches = self.host.bbox.size / self.host.figure.dpi
        return tuple(
            np.array([self.left, self.bottom, self.width, self.height]) / np.tile(inches, 2)
        )

    def add_axes(self, _: object = None, **options: Any) -> Any:
        """Return new Axes that fill the region. MetPy calls this as it would a figure's method."""
        add = self.host.inset_axes if isinstance(self.host, Axes) else self.host.add_axes
        axes = add(self.fractions(), **options)
        axes.set_in_layout(False)
        small_ticks(axes)
        return axes

    def write(self, lines: Sequence[str], **options: Any) -> None:
        """Write lines of text from the top left corner."""
        left, bottom, _, height = self.fractions()
        frame = self.host.transAxes if isinstance(self.host, Axes) else self.host.transSubfigure
        style = words(va="top", transform=frame, in_layout=False, **options)
        self.host.text(left, bottom + height, "\n".join(lines), **style)


Letters = Iterator[str]


def panel_letters(figure: Figure) -> Letters:
    """Yield "(a) " to "(z) ", then "(aa) " and so on, leaving out those that a figure has."""
    taken = {text.get_text().partition(" ")[0] for text in figure.findobj(Text)}
    for length in itertools.count(1):
        for letters in itertools.product(string.ascii_lowercase, repeat=length):
            if (letter := f"({''.join(letters)})") not in taken:
                yield f"{letter} "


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


def padded(part: Part, height: float) -> Part:
    """Return a part with blank paper under it, so that it lines up with taller ones."""
    blank = Part(part.width, height - part.height, lambda *_: None)
    return stacked([part, blank]) if blank.height > 0.01 else part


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


def make_room(axes: Axes, right: float = 0, top: float = 0, bottom: float = 0) -> None:
    """Take some inches off a user's Axes, unless their figure has a layout engine to do that."""
    if axes.figure.figure.get_layout_engine() is None:
        place = axes.get_position(original=True)
        inches = np.array(axes.figure.bbox.size) / axes.figure.dpi
        region = Region(axes.figure, *(np.array(place.bounds) * np.tile(inches, 2)))
        axes.set_position(region.inside(0, right, top, bottom).fractions())


def write_below(given: Sequence[Axes], notes: Sequence[str]) -> None:
    """Write notes under a user's Axes, across the width of them all."""
    sheet = given[0].figure
    places = [axes.get_position(original=True) for axes in given]
    whole = Bbox.union(places)
    lines = wrapped(" ".join(notes), whole.width * sheet.bbox.width / sheet.dpi * 8 / TICK_SIZE)
    lowest = [axes for axes, place in zip(given, places, strict=True) if place.y0 < whole.y0 + 0.01]
    label = lowest[0].xaxis.label
    style = words(TICK_SIZE, textcoords="offset points", va="top")
    for axes in lowest:
        make_room(axes, bottom=_LINE * len(lines))
    # A layout engine would widen one column for the notes, so it is shown blank lines instead.
    lowest[0].annotate("\n".join(" " * len(lines)), (0, 0), (0, -8), xycoords=label, **style)
    frame: Any = (sheet.transSubfigure, label)
    sheet.add_artist(
        Annotation("\n".join(lines), (whole.x0, 0), (0, -4), xycoords=frame, gid="notes", **style)
    )


def draw_sheet(part: Part, notes: Sequence[str], into: Into) -> Figure:
    """Draw a part over its notes, and return the figure that they are on."""
    text = " ".join(notes)
    host: Any = into
    if axes := given_axes(into):
        if len(axes) > 1:
            raise HookechoError("this figure lays out its own parts; give one Axes or a SubFigure")
        host = axes[0]
    elif into is None:
        foot = _LINE * len(wrapped(text, part.width))
        size = (part.width + 2 * _MARGIN, part.height + foot + 2 * _MARGIN)
        host = PaperFigure(size)
        host.set_layout_engine("none")
    with MATPLOTLIB_LOCK:
        width, height = host.bbox.size / host.figure.dpi
        if width * height < _LEAST_SHARE * part.width * part.height:
            raise HookechoError(
                f"{width:.1f} by {height:.1f} inches is too little room to draw into; "
                f"give about {part.width:.1f} by {part.height + 0.5:.1f}, or show less"
            )
        if isinstance(host, Axes):
            host.set_axis_off()
        region = Region(host, 0, 0, width, height).inside(_MARGIN, _MARGIN, _MARGIN, _MARGIN)
        if lines := wrapped(text, region.width + 1e-6):
            region.cut("bottom", _LINE * len(lines)).write(lines, gid="notes")
        part.draw(region, panel_letters(host.figure.figure))
    return host.figure.figure
