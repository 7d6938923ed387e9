"""The names of the methods as a type, for options and settings files to be checked against."""

from typing import TYPE_CHECKING, Literal

from hookecho.core.explain.methods import METHODS

if TYPE_CHECKING:
    Name = str
else:
    Name = Literal[tuple(METHODS)]
