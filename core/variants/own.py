"""Variants of a wrapped network, each made by the user's own training function."""

import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from dask.base import tokenize

from hookecho.core.dataset.conform import conform
from hookecho.core.dataset.fields import grid_axes
from hookecho.core.model.load import wrap
from hookecho.core.model.model import Model
from hookecho.core.model.user_code import code_version, named_object
from hookecho.core.model.wrapping import Wrapping
from hookecho.core.support.errors import HookechoError
from hookecho.core.training.recipe import Recipe
from hookecho.core.training.train import splits_of
from hookecho.core.variants.study import Study
from hookecho.core.variants.tornado import TornadoTask, in_store, recipe_task, study_of

Train = Callable[[xr.Dataset, int], Any]
"""From training storms and a seed to a PyTorch or Keras network."""


def _reason(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def _named(name: str) -> Train:
    """Return the function that a spec names. This runs the user's code."""
    try:
        return named_object(name, Path)
    except Exception as error:  # The user's own code may raise anything.
        raise HookechoError(
            f"`train` names {name}, which can't be loaded ({_reason(error)}); "
            "correct that, or the name, which is written as 'file.py:function'"
        ) from error


def _source_file(function: Callable[..., Any]) -> Path:
    while isinstance(function, partial):
        function = function.func
    called = inspect.unwrap(function) if inspect.isroutine(function) else type(function).__call__
    return Path(called.__code__.co_filename if hasattr(called, "__code__") else "")


class Trainer:
    """A training function, or its name, with the keys that wrap the networks that it returns.

    A study takes it for another trainer if the keys, the function, its file, or any other file of
    the user's that is imported has changed.
    """

    def __init__(self, train: Train | str, keys: Mapping[str, Any], model: Model) -> None:
        self.train = train
        self.keys = keys
        function = self._function()
        try:
            inspect.signature(function).bind("storms", "seed")
        except (TypeError, ValueError) as error:
            raise HookechoError(
                "`train` must be a function of two arguments: the storms and a seed"
            ) from error
        file = _source_file(function)
        source = file.read_bytes() if file.is_file() else b""
        imported = code_version(Wrapping(**keys), model.network())
        self._version = tokenize(train, source, imported, keys)

    def __dask_tokenize__(self) -> str:
        return self._version

    def _function(self) -> Train:
        return _named(self.train) if isinstance(self.train, str) else self.train

    def __call__(self, storms: xr.Dataset, seed: int, size: tuple[int, int] | None) -> Model:
        """Train a network and wrap it. `size` is that of the window, if it isn't the original's."""
        function = self._function()
        keys = dict(self.keys)
        advice = ""
        if size:
            keys["radar"] = keys["radar"] | {"size": size}
            advice = (
                f"; this is the size variant, so build the network for the {size[0]} by {size[1]} "
                "cells that it is given, or set `margin` to 0"
            )
        try:
            network = function(storms, seed)
        except Exception as error:  # The user's own code may raise anything.
            file = _source_file(function)
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if Path(frame.filename) == file]
            where = f" at line {lines[-1]} of {file.name}" if lines else ""
            raise HookechoError(
                f"the training function failed{where} ({_reason(error)}){advice}"
            ) from error
        try:
            return wrap(network, **keys)
        except HookechoError as error:
            raise HookechoError(
                f"what the training function returned doesn't fit the spec: {error}{advice}"
            ) from error


@dataclass(frozen=True)
class OwnTask(TornadoTask):
    """One network to train by the user's function. Its recipe only seeds it and splits the storms.

    Many networks take only one size. So a moved window keeps the size and the coordinates of the
    original's, which is `home`, and repeats the store's last cells where it passes the edge.
    """

    trainer: Trainer = field(kw_only=True)
    home: tuple[range, range] = field(kw_only=True)

    def within(self, span: range, size: int) -> range:
        """Return the rows or columns as they are, even past the store's edge."""
        return span

    @property
    def is_resized(self) -> bool:
        """Whether the window's size isn't the original's."""
        return len(self.y) != len(self.home[0])

    def _cells(self) -> dict[str, np.ndarray]:
        storms = self.archive.storms
        spans = zip(grid_axes(storms)[-2:], (self.y, self.x), strict=True)
        return {axis: np.clip(span, 0, storms.sizes[axis] - 1) for axis, span in spans}

    @property
    def storms(self) -> xr.Dataset:
        """The storms, cut to this task's window."""
        whole = self.archive.storms
        cells = self._cells()
        if self.is_resized:
            return whole.isel(cells)
        spans = zip(cells, self.home, strict=True)
        home = {axis: whole[axis].variable[span.start : span.stop] for axis, span in spans}
        return whole.isel(cells).assign_coords(home)

    def fit(self) -> Model:
        """Give the training function this task's share of the training storms."""
        storms = self.storms.isel(storm=splits_of(self.archive.storms, self.recipe).training)
        size = (len(self.y), len(self.x)) if self.is_resized else None
        return self.trainer(storms, self.recipe.seed, size)

    def placed(self, description: xr.DataArray) -> xr.DataArray:
        """Return a description on the store's own coordinates, without any repeated cells."""
        for axis, cells in self._cells().items():
            places = self.archive.storms[axis].variable[cells]
            is_single = np.bincount(cells)[cells] == 1
            description = description.assign_coords({axis: places}).isel({axis: is_single})
        return description


def model_study(
    model: Model,
    storms: xr.Dataset,
    train: Train | str | None = None,
    *,
    methods: Sequence[str] = ("saliency",),
    draws: int = 10,
    share: float = 0.7,
    margin: int = 4,
    shift: int = 3,
    described: int = 1024,
) -> Study:
    """Plan the variants of a model of storms, from which `run_study` makes its masks.

    Parameters
    ----------
    model : Model
        The original. One from `train` repeats its own recipe. A wrapped one needs `train`, here or
        in its spec.
    storms : xarray.Dataset
        The labelled storms that it was trained on.
    train : callable or str, optional
        ``train(storms, seed)`` returns a new PyTorch or Keras network that the model's spec fits.
        Its storms are training scans only, cut to the variant's window, in the store's units. It
        may be named as "file.py:function" or "package.module:function".
    methods : sequence of str
        The methods of attribution that describe each network.
    draws, share : int, float
        The number of sampling variants, and the share of the training tracks that each gets.
    margin : int
        The size variant is this many cells wider on each side or, where the store isn't, narrower.
        There is none at 0, or for a network that resamples the storms or has a fixed extra input.
    shift : int
        The cells by which each of eight location variants moves the window. There are none at 0.
    described : int
        The training scans, half of them with the event, that describe each network.

    Returns
    -------
    Study
        Nothing is trained yet.

    Raises
    ------
    HookechoError
        If there is no way to train the model again, or the storms don't suit it.

    References
    ----------
    Tesch, Kollet and Garcke (2021), "Variant approach for identifying spurious relations that deep
    learning models learn".

    Examples
    --------
    >>> from hookecho import data
    >>> study = model_study(data.teaching_model(), data.simulate_storms(2000), draws=1, shift=0)
    >>> [member.name for member in study.members]
    ['original', 'sample 1', '24 by 24']
    """
    spec = model.spec
    keys = dict(spec.training.get("keys", {}))
    train = train or keys.get("train")
    keys.pop("train", None)
    if not keys:
        if train:
            raise HookechoError(f"{spec.name} is trained again by its recipe; leave out `train`")
        original = recipe_task(model, storms, methods, described)
        return study_of(original, model, draws, share, margin, shift)
    if not train:
        raise HookechoError(
            f"{spec.name} can't be trained again; name a function from storms and a seed to a "
            "network in its spec, as train = 'file.py:function'"
        )
    needs_sounding = spec.sounding and not spec.sounding_optional
    recipe = Recipe(test_share=0, withhold_sounding=0 if needs_sounding else 0.2)
    archive, y, x = in_store(spec, conform(storms))
    trainer = Trainer(train, keys, model)
    task = OwnTask(
        archive, recipe, y, x, model, tuple(methods), described, trainer=trainer, home=(y, x)
    )
    has_one_size = spec.resampling or len(spec.extras) < len(keys.get("extra", {}))
    return study_of(task, model, draws, share, 0 if has_one_size else margin, shift)
