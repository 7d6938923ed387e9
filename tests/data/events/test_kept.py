"""The radar pictures and the tornadoes that the importer keeps in a store."""

import re
import shutil

import h5py
import numpy as np
import pytest
import xarray as xr

from hookecho import core, data
from hookecho.cli import main
from hookecho.data.events.kept import Kept
from hookecho.data.radar import lowest_tilt, picture
from hookecho.data.radar.sweeps import Site, Sweep
from hookecho.data.store.attachments import attachment_names
from tests.simulated_event import write_reports


def tilts_in(path):
    with data.open_storms(path) as storms:
        kept = Kept.of(storms)
        names = {kept.tilt_name(volume) for volume in storms["volume"].values}
        return [kept.tilt(name) for name in names if name]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_tilt_has_the_radars_own_gates_as_pyart_reads_them(real):
    import pyart

    from hookecho.data.radar.formats import open_volume

    path = real("radar/KTLX19990503_235621.gz")
    content = open_volume([path]).lowest_tilt()
    rays = lowest_tilt.LowestTilt(content).rays("reflectivity")
    radar = pyart.io.read_nexrad_archive(str(path), scans=[0], include_fields=["reflectivity"])
    theirs = radar.fields["reflectivity"]["data"].filled(0)[:300]
    table, rows, columns = rays.lookup(radar.azimuth["data"][:300], radar.range["data"])
    ours = lowest_tilt.decoded(table[rows][:, columns], "reflectivity")
    # Farther out, distance along the ground parts from the range along the beam.
    is_compared = (theirs >= 5) & (radar.range["data"] < 200e3)
    assert is_compared.sum() > 5000
    np.testing.assert_array_equal(ours[is_compared], theirs[is_compared])
    polar = lowest_tilt.LowestTilt(open_volume([path], polar=True).lowest_tilt())
    np.testing.assert_array_equal(polar.rays("reflectivity").codes, rays.codes)
    assert len(content) < path.stat().st_size / 20


def test_folded_velocities_are_unfolded_and_an_unscanned_sector_is_not_called_clear():
    azimuth = np.arange(0.5, 330)
    ranges = 2000 + 250.0 * np.arange(100)
    true = np.outer(np.sin(np.radians(azimuth)), np.linspace(5, 45, 100))

    def sweep(moment, values):
        return Sweep(moment, None, 0.5, azimuth, ranges, values, np.full(330, 25.0))

    tilt = {"reflectivity": sweep("reflectivity", np.full(true.shape, 30.0))}
    tilt["velocity"] = sweep("velocity", ((true + 25) % 50 - 25).astype(np.float32))
    weather = np.broadcast_to(np.arange(330) < 26, (360, 330))  # The last kilometre is its fringe.
    packed = lowest_tilt.LowestTilt(picture.packed_tilt(Site("X", 35, -97, 0), tilt, weather))
    rays = packed.rays("radial_velocity")
    np.testing.assert_allclose(lowest_tilt.decoded(rays.codes, "radial_velocity"), true, atol=0.51)
    table, rows, columns = rays.lookup(np.array([345.0]), np.array([5e3, 200e3]))
    assert table[rows, columns].tolist() == [lowest_tilt.UNMEASURED, lowest_tilt.NO_ECHO]


@pytest.mark.parametrize("name", ["grown.zarr", "grown.nc"])
def test_a_store_keeps_them_as_it_grows_is_merged_and_is_replaced(simulated_event, tmp_path, name):
    out = tmp_path / name
    data.import_to_store(simulated_event / "store.zarr", out)
    assert len(tilts_in(out)) == 5
    # A second table has the same tornado a minute later, and one more.
    tables = [write_reports(tmp_path / f"{begins}.csv", begins) for begins in (13, -20)]
    volume = simulated_event / "volumes" / "KSIM20110427_200000_V06"
    later = shutil.copy(volume, tmp_path / "later.h5")
    with h5py.File(later, "r+") as file:
        for group, key in [
            ("what", "time"),
            *((f"dataset{k}/what", "starttime") for k in range(1, 6)),
        ]:
            file[group].attrs[key] = np.bytes_("205000")
    data.import_to_store(later, out, reports=tables, motion="250/25")
    assert len(tilts_in(out)) == 6
    with data.open_storms(out) as storms:
        starts = data.stored_reports(storms)["start_time"]
    assert starts.dt.strftime("%H:%M").tolist() == ["19:40", "20:13"]
    xr.open_datatree(out, **{"consolidated": False} if out.is_dir() else {}).close()

    with data.open_storms(out) as storms:
        data.save_storms(storms.isel(storm=slice(3)).assign(note=1), out, overwrite=True)
    assert len(tilts_in(out)) == sum(name.startswith("tilt") for name in attachment_names(out)) == 2

    data.save_storms(data.simulate_storms(2, size=8), out, overwrite=True)
    with data.open_storms(out) as storms:
        assert data.stored_reports(storms) is None
    assert not list(tmp_path.glob(".*"))


def test_a_picture_that_is_damaged_or_of_a_later_format_is_refused(monkeypatch):
    with pytest.raises(core.HookechoError, match="damaged"):
        lowest_tilt.LowestTilt(b"PK nonsense")
    monkeypatch.setattr(lowest_tilt, "FORMAT_VERSION", 2)
    later = lowest_tilt.pack(35, -97, 0.5, {})
    monkeypatch.undo()
    with pytest.raises(core.HookechoError, match="upgrade"):
        lowest_tilt.LowestTilt(later)


def test_evaluate_prints_the_counts_and_the_lead_times(simulated_event, model, tmp_path, capsys):
    storms = data.open_storms(simulated_event / "store.zarr")
    probability = core.predict(model, storms).values
    assert main(["evaluate", str(simulated_event / "store.zarr"), "--threshold", "0"]) == 0
    printed, said = capsys.readouterr()
    assert "hits 5, misses 0, false alarms 0, correct nulls 0" in printed
    assert re.search(r"2011-04-27T20:12Z +warned .* KSIM_20110427T200000_2 +3 +>=12\n", printed)
    assert "not a forecast" in said

    label = storms["label"].clip(min=0)
    data.save_storms(storms.assign(label=label), tmp_path / "both.zarr")
    threshold = float(np.sort(probability[label == 0])[-2:].mean())
    assert main(["evaluate", str(tmp_path / "both.zarr"), "--threshold", str(threshold)]) == 0
    printed = capsys.readouterr().out
    assert "false alarms 1, correct nulls 4" in printed
    assert re.search(r"False alarms\n.*\n.* false .*_1 ", printed)
    assert main(["evaluate", str(tmp_path / "both.zarr"), "--threshold", "1"]) == 0
    assert "0 warned, 1 missed" in capsys.readouterr().out
