"""The exception that stands for a user's mistake, and ways to turn other errors into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import pydantic

Checked = TypeVar("Checked", bound=pydantic.BaseModel)


class HookechoError(ValueError):
    """A mistake that the user can put right.

    The message is one line that gives the file, if there is one, then the cause and the fix.
    Commands print it in place of a traceback.

    Examples
    --------
    >>> from hookecho import core, data
    >>> try:
    ...     data.simulate_storms(0)
    ... except core.HookechoError as error:
    ...     print(error)
    can simulate 1 to 1,000,000 scans, not 0
    """


class NoRoomError(HookechoError):
    """A write that ran out of room. It names the output, and no input is to blame for it."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file in front of any mistake found in the block, unless it is there."""
    try:
        yield
    except HookechoError as error:
        if isinstance(error, NoRoomError) or str(error).startswith(f"{source}: "):
            raise
        raise HookechoError(f"{source}: {error}") from error


@contextmanager
def decoding(problem: str) -> Iterator[None]:
    """Report any error in the block as `problem`.

    This is for calls to a library's decoder, which meets a damaged file with errors of every kind.
    """
    try:
        yield
    except HookechoError:
        raise
    except Exception as error:
        raise HookechoError(problem) from error


def checked(kind: type[Checked], values: Any) -> Checked:
    """Build a pydantic object, and report the first bad value in one line."""
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        if first["type"] == "value_error":
            # One of our own validators wrote this message, so it needs no other words.
            message = str(first["ctx"]["error"])
        else:
            message = first["msg"][0].lower() + first["msg"][1:]
            where = where or kind.__name__
        raise HookechoError(f"{where}: {message}" if where else message) from error
