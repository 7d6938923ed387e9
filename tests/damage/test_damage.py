import subprocess
import sys

import pytest
import xarray as xr
import zarr

from hookecho import core, data


def test_no_reader_crashes_stalls_or_misreads_a_damaged_file(tmp_path):
    command = [sys.executable, "-m", "tests.damage.sweep", tmp_path, "8"]
    swept = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (swept.stdout, swept.returncode) == ("", 0), swept.stderr[-500:]
    assert "reviews, changed, seed 7" in swept.stderr


def test_a_changed_byte_in_a_store_is_never_read_as_weather(model, hits, tmp_path):
    data.save_storms(hits, store := tmp_path / "storms.zarr")
    content = (shard := store / "vorticity/c/0/0/0/0").read_bytes()
    for at in range(2000, 40_000, 4000):
        shard.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        with pytest.raises(core.HookechoError, match=r"storms\.zarr: is damaged"):
            core.predict(model, data.open_storms(store))


def test_a_store_that_declares_an_endless_axis_is_refused_unread(tmp_path):
    xr.Dataset().to_zarr(store := tmp_path / "endless.zarr", consolidated=False)
    zarr.create_array(store, name="storm", shape=10**11, dtype="i8", dimension_names=["storm"])
    with pytest.raises(core.HookechoError, match="over 10,000,000, the limit"):
        data.open_storms(store)
