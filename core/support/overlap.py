"""The rule that an input is never an output.

Paths are compared by what they lead to, so symbolic links, hard links and other spellings of one
name all count as the same file.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.folders import is_zarr, model_files, store_files

_planned: ContextVar[tuple[Path, ...]] = ContextVar("planned outputs", default=())


def real_path(path: Path) -> Path:
    """Return the absolute path that a name leads to, whether or not anything is there yet."""
    return Path(os.path.realpath(path))


def same_file(one: Path, other: Path) -> bool:
    """Return whether two names lead to the same file or folder, or will once it is written."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return real_path(one) == real_path(other)


def is_inside(path: Path, folder: Path) -> bool:
    """Return whether a path leads to somewhere below a folder."""
    return folder.is_dir() and any(same_file(above, folder) for above in real_path(path).parents)


def require_apart(inputs: Iterable[Path], output: Path) -> None:
    """Refuse an output that would replace or alter any of the inputs.

    Other files may be kept in a model's folder, so only the model's own files count as that input.
    Likewise an input may lie in an output folder, as long as it isn't one of the files replaced.
    """
    replaced = [output, *model_files(output), *store_files(output)]
    for given in filter(Path.exists, inputs):
        for part in [given, *model_files(given)]:
            if any(same_file(part, entry) for entry in replaced):
                raise HookechoError(
                    f"{output}: would replace the input {part}; choose another name"
                )
        if is_zarr(given) and is_inside(output, given):
            raise HookechoError(f"{output}: is inside the input {given}; choose a name outside it")
        if any(is_inside(given, entry) for entry in replaced[1:]):
            raise HookechoError(f"{output}: would replace the input {given}; choose another name")


@contextmanager
def planning(outputs: Iterable[Path]) -> Iterator[None]:
    """Declare what the block is going to write, for `note_input` to check against."""
    token = _planned.set(tuple(outputs))
    try:
        yield
    finally:
        _planned.reset(token)


def note_input(path: Path) -> Path:
    """Return a path that is about to be read, or refuse it if the running command will write it.

    This is for inputs that the command line doesn't show, such as the weights that a spec names.
    """
    for output in _planned.get():
        require_apart([path], output)
    return path
