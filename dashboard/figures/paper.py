"""What all the figures share."""

import textwrap
from typing import Any

from matplotlib.figure import Figure

WORDS: dict[str, Any] = {"parse_math": False, "fontsize": 9}
"""For text that may be a user's."""


def page(width: float, height: float, *notes: object) -> Any:
    """A figure of this many inches, with notes along its foot."""
    figure = Figure((width, height), layout="constrained")
    foot = textwrap.fill(" ".join(str(note) for note in notes if note), int(width * 16))
    figure.supxlabel(foot, **WORDS | {"fontsize": 8})
    return figure
