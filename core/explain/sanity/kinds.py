"""The sanity checks by name, and the settings that each one takes."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from hookecho.core.support.errors import HookechoError

Check = Literal["untrained", "edge", "parameters", "data"]


class Kind(NamedTuple):
    """A check's title, what it sets the model against, and the settings that it takes."""

    title: str
    against: str
    settings: tuple[str, ...]


_TEST = ("iterations", "preset")
CHECKS: dict[Check, Kind] = {
    "untrained": Kind("Untrained networks", "untrained copies of the network", ("copies",)),
    "edge": Kind("Edge detector", "an edge detector", _TEST),
    "parameters": Kind(
        "Random weights", "the network with weights drawn at random", (*_TEST, "layer", "cascade")
    ),
    "data": Kind("Shuffled labels", "a network fitted to shuffled labels", (*_TEST, "shuffled")),
}


def choose_check(check: Check | None, settings: Collection[str]) -> Check:
    """Return `check`, or else the first that takes all the `settings`. Refuse one that doesn't."""
    if check is None:
        suited = (name for name, kind in CHECKS.items() if set(settings) <= set(kind.settings))
        check = next(suited, "untrained")
    if check not in CHECKS:
        raise HookechoError(f"there is no check {check!r}; choose from {', '.join(CHECKS)}")
    for setting in settings:
        if setting not in CHECKS[check].settings:
            takers = " or ".join(name for name, kind in CHECKS.items() if setting in kind.settings)
            raise HookechoError(
                f"the {check} check takes no {setting}; leave it out, or choose the {takers} check"
            )
    return check
