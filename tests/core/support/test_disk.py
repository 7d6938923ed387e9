"""A write that runs out of room says so in one line, and leaves everything as it was."""

import errno
import gc
import os
import resource
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import xarray as xr
from matplotlib.figure import Figure

from hookecho import core, data
from hookecho.core.support.files import save_table, writing
from hookecho.core.training.checkpoint import Run
from hookecho.dashboard.figures import save_figure

NOISE = xr.Dataset({"noise": (("y", "x"), np.random.default_rng(0).random((100, 100)))})


@contextmanager
def room_for(size):
    """The system refuses to let this process write any file past `size` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def save_checkpoint(path):
    network = torch.nn.Linear(100, 100)
    Run("job", network, torch.optim.Adam(network.parameters())).save(path)


def save_picture(path):
    figure = Figure(figsize=(1, 1))
    figure.figimage(NOISE["noise"])
    save_figure(figure, path, overwrite=True)


WRITERS = {
    "result.nc": lambda path: core.save_result(NOISE, path, overwrite=True),
    "blocks.nc": lambda path: core.save_result(NOISE.chunk(y=10), path, overwrite=True),
    "table.csv": lambda path: save_table(NOISE.to_dataframe(), path, overwrite=True),
    "storms.nc": lambda path: data.save_storms(data.simulate_storms(1), path, overwrite=True),
    "storms.zarr": lambda path: data.save_storms(data.simulate_storms(1), path, overwrite=True),
    "model": lambda path: data.teaching_model().save(path, overwrite=True),
    "model.checkpoint": save_checkpoint,
    "figure.png": save_picture,
}


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_a_write_that_runs_out_of_room_loses_nothing(tmp_path, name):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    WRITERS[name](tmp_path / name)
    before = contents()
    for size in (0, 20_000):
        with room_for(size), pytest.raises(core.HookechoError) as caught:
            WRITERS[name](tmp_path / name)
        assert str(caught.value).startswith(f"{tmp_path / name}: wasn't written, because the disk")
        del caught
        if name.endswith(".nc"):
            with room_for(size):
                gc.collect()  # A file that was left open would now fail to close.
        assert contents() == before


def test_netcdfs_permission_denied_is_traced_to_the_full_disk(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(PermissionError), writing(tmp_path / "r.nc", False):
        raise PermissionError(errno.EACCES, "Permission denied")
    monkeypatch.setattr(os, "fsync", full)
    with (
        pytest.raises(core.HookechoError, match="disk is full;"),
        writing(tmp_path / "r.nc", False),
    ):
        raise PermissionError(errno.EACCES, "Permission denied")
