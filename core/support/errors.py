"""The one exception that stands for a user's mistake."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import pydantic

Checked = TypeVar("Checked", bound=pydantic.BaseModel)


class HookechoError(ValueError):
    """Something that the user can put right. The message gives the cause and the fix."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file in front of any mistake found inside the block."""
    try:
        yield
    except HookechoError as error:
        raise HookechoError(f"{source}: {error}") from error


@contextmanager
def decoding(problem: str) -> Iterator[None]:
    """Round a library's decoder, which meets a damaged file with errors of every kind."""
    try:
        yield
    except HookechoError:
        raise
    except Exception as error:
        raise HookechoError(problem) from error


def checked(kind: type[Checked], values: Any) -> Checked:
    """Build a pydantic object, reporting the first bad value in one line."""
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or kind.__name__
        raise HookechoError(f"{where}: {first['msg'][0].lower()}{first['msg'][1:]}") from error
