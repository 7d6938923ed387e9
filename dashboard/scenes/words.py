"""How numbers and outcomes are written, on the page and in print alike."""

import numpy as np

from hookecho import core


def percent(probability: float) -> str:
    """Write a probability, never rounded to a certainty."""
    if np.isnan(probability):
        return "–"
    if probability < 0.0005:
        return "<0.1%"
    return f"{probability:.1%}" if probability < 0.9995 else ">99.9%"


def typed_percent(probability: float) -> str:
    """Write a probability as a person gave it, which may well be a certainty."""
    return "–" if np.isnan(probability) else f"{100 * probability:.4g}%"


def number(value: float, digits: int = 0) -> str:
    """Write a number, or a dash if it is missing."""
    return "–" if np.isnan(value) else f"{value:z,.{digits}f}"


def capitalised(text: str) -> str:
    """Give text a capital letter, and leave the rest of it as it is."""
    return text[:1].upper() + text[1:]


def sentence(clause: str) -> str:
    """Write an error's message as it reads on its own."""
    return capitalised(clause).removesuffix(".") + "."


def event_noun(event: str) -> str:
    """Return a model's event without its lead time: "tornado" for "tornado within the hour"."""
    return event.partition(" within ")[0]


def outcomes(event: str) -> dict[int, str]:
    """Return the words for each label, such as "No tornado followed" for 0."""
    noun = event_noun(event)
    verb = "observed" if noun == event else "followed"
    return {1: f"{capitalised(noun)} {verb}", 0: f"No {noun} {verb}", -1: "Outcome unknown"}


def attribution_units(method: str) -> str:
    """Return the units of a method's maps, as short as they can be written."""
    return core.METHODS[method].units.replace("standard deviation", "σ")
