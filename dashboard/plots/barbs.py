"""Wind barbs, as small pictures that keep their shape however a plot is stretched."""

from functools import cache
from urllib.parse import quote

from hookecho.dashboard.scenes.scales import NEUTRAL

SIZE = 52
"""The side of a picture in pixels. The station is at its centre."""


def feathers(knots: float) -> tuple[int, int, int]:
    """Pennants (50 kt), full barbs (10 kt) and half barbs (5 kt), to the nearest 5 kt."""
    pennants, fives = divmod(int(knots / 5 + 0.5), 10)
    return pennants, *divmod(fives, 2)


@cache
def _picture(pennants: int, full: int, half: int, colour: str) -> str:
    path = "M0 0V-24"
    at = -24.0
    for _ in range(pennants):
        path += f"M0 {at}h10l-10 5z"
        at += 5.5
    for _ in range(full):
        path += f"M0 {at + 1}l10-2.5"
        at += 3.2
    if half:
        path += f"M0 {max(at + 1, -20)}l5-1.3"
    calm = '<circle r="3" fill="none"/>'
    shape = f'<path d="{path}"/>' if pennants or full or half else calm
    return "data:image/svg+xml," + quote(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{SIZE}" height="{SIZE}" '
        f'viewBox="-26 -26 52 52" stroke="{colour}" fill="{colour}" stroke-width="1.3">{shape}</svg>'
    )


def barb(knots: float, colour: str = NEUTRAL) -> str:
    """The barb of a north wind, as a data address."""
    return _picture(*feathers(knots), colour)
