"""The check, made once for every command, that it writes over nothing that it reads.

Arguments are told apart by name and type. Those named in `_OUTPUTS` are written. Every other path
is read, and so is the text of an argument in `_PATH_OR_NAME` if a file has that name.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from itertools import combinations
from pathlib import Path

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.folders import is_zarr, model_files
from hookecho.core.support.overlap import is_inside, planning, require_apart, same_file

_OUTPUTS = ("out", "figure", "reviews")
_PATH_OR_NAME = ("model", "study", "like")


def _flattened(arguments: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Yield each value with its name, looking inside groups of options and repeated options."""
    for name, value in arguments.items():
        if is_dataclass(value):
            yield from _flattened(vars(value))
        elif isinstance(value, tuple | list):
            yield from ((name, each) for each in value)
        else:
            yield name, value


def _require_outside(inputs: list[Path], output: Path) -> None:
    """Refuse to replace something in a folder that is given in order to have its files read."""
    for folder in inputs:
        if is_inside(output, folder) and not (is_zarr(folder) or model_files(folder)):
            raise HookechoError(
                f"{output}: would replace a file of the input folder {folder}; choose another name"
            )


@contextmanager
def inputs_protected(arguments: Mapping[str, object]) -> Iterator[None]:
    """Refuse a command whose outputs clash with each other or with its inputs.

    Inputs that come to light later, such as the files that a spec names, are refused as they are
    found inside the block.
    """
    values = list(_flattened(arguments))
    inputs: list[Path] = []
    outputs: dict[str, Path] = {}
    for name, value in values:
        if isinstance(value, Path) and name in _OUTPUTS:
            outputs[name] = value
        elif isinstance(value, Path) or (isinstance(value, str) and name in _PATH_OR_NAME):
            inputs.append(Path(value))
    overwrite = ("overwrite", True) in values
    if overwrite and not outputs:
        raise HookechoError("--overwrite has nothing to replace; add --out or --figure")
    for one, other in combinations(outputs, 2):
        if same_file(outputs[one], outputs[other]):
            raise HookechoError(
                f"{outputs[one]}: is both --{one} and --{other}; give each its own name"
            )
    for output in outputs.values():
        require_apart(inputs, output)
        if overwrite and output.exists():
            _require_outside(inputs, output)
    with planning(outputs.values()):
        yield
