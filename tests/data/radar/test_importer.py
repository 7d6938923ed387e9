import re
import resource
import shutil
import subprocess
import sys

import filelock
import netCDF4
import numpy as np
import pytest
import xarray as xr

from hookecho import core, data
from hookecho.data.radar import batch
from hookecho.data.store import append
from tests.data.radar.helpers import SPC_HEADER, real, write_event, write_gridrad


@pytest.fixture(scope="module")
def event(tmp_path_factory):
    return write_event(tmp_path_factory.mktemp("event"), 4)


@pytest.fixture(scope="module")
def whole(event):
    return data.import_radar(event)


def assert_holds(path, expected):
    stored = data.open_storms(path).load()
    assert list(stored["storm"].values) == list(expected["storm"].values)
    assert list(stored["track"].values) == list(expected["track"].values)
    # A track's first motions rest on its later scans, which an earlier import hadn't seen.
    xr.testing.assert_allclose(stored["reflectivity"][-1], expected["reflectivity"][-1], atol=1e-3)
    xr.testing.assert_equal(stored["time"], expected["time"])


@pytest.mark.parametrize("name", ["storms.zarr", "storms.nc"])
def test_appending_continues_tracks_without_duplicates(command, tmp_path, event, whole, name):
    out = tmp_path / name
    assert command("import", *event[:2], "--out", out)[0] == 0
    first = data.open_storms(out).load()
    status, said = command("import", *event, "--out", out)
    assert (status, "2 imported before. Added 2 scans" in said) == (0, True)
    assert_holds(out, whole)
    assert data.open_storms(out).attrs["source"] == "000.nc and more"
    xr.testing.assert_equal(data.open_storms(out).isel(storm=[0, 1]), first)
    again = write_gridrad(tmp_path / "same-time.nc", storms=[(27.1, -90.0)])
    assert "is unchanged" in command("import", again, event[3], "--out", out)[1]
    assert sorted(tmp_path.iterdir()) == [again, out]


def test_a_zarr_store_is_not_rewritten_to_grow(tmp_path, event, whole):
    whole.isel(storm=[0, 1]).chunk(storm=1).to_zarr(tmp_path / "a.zarr", consolidated=False)
    first = next(file for file in (tmp_path / "a.zarr/reflectivity/c").rglob("*") if file.is_file())
    before = first.stat().st_ino
    assert data.import_to_store(event, tmp_path / "a.zarr").added == 2
    assert first.stat().st_ino == before


def test_later_reports_label_earlier_scans(tmp_path, event):
    data.import_to_store(event, out := tmp_path / "a.nc")
    row = "1,2011,4,27,,14:07:00,3,XX,2,26.9,-90.14,0,0,0.1,10,1,1,1\n"
    (tmp_path / "spc.csv").write_text(SPC_HEADER + row)
    assert data.import_to_store(event, out, reports=tmp_path / "spc.csv").relabelled == 2
    assert data.open_storms(out)["label"].values.tolist() == [1, 1, -1, -1]


def test_a_fuller_table_turns_0_to_1_and_no_table_turns_it_back(command, tmp_path):
    volumes = write_event(tmp_path / "event", 7, step=10)
    elsewhere = "1,2011,4,27,,14:07:00,3,XX,2,27.6,-90.14,0,0,0.1,10,1,1,1\n"
    linked = "2,2011,4,27,,14:07:00,3,XX,2,26.9,-90.14,0,0,0.1,10,1,1,1\n"
    (tmp_path / "part.csv").write_text(SPC_HEADER + elsewhere)
    (tmp_path / "full.csv").write_text(SPC_HEADER + elsewhere + linked)
    out = tmp_path / "a.zarr"
    for files, table, label in [(volumes, "part", 0), ([], "full", 1), (volumes, "part", 1)]:
        assert (
            command("import", *files, "--out", out, "--reports", tmp_path / f"{table}.csv")[0] == 0
        )
        assert data.open_storms(out)["label"].values.tolist() == [label] + [-1] * 6


def test_mosaics_of_one_time_and_two_regions_are_both_imported(tmp_path, event):
    with netCDF4.Dataset(shutil.copy(event[0], tmp_path / "east.nc"), "r+") as file:
        file["Longitude"][:] += 5
    for volume in (event[0], tmp_path / "east.nc"):
        data.import_to_store(volume, tmp_path / "a.nc", motion="240/25")
    longitudes = data.open_storms(tmp_path / "a.nc")["longitude"]
    np.testing.assert_allclose(longitudes, [-90.2, -85.2], atol=0.01)


def test_companion_files_do_not_stop_an_import(command, tmp_path, event):
    (folder := tmp_path / "radar").mkdir()
    shutil.copy(event[0], folder)
    for name in ("000.nc.idx", "000.inv", "MD5SUMS", "README", "notes.txt", "KTLX_V06_MDM"):
        (folder / name).write_text("not radar")
    for _ in range(2):
        status, said = command("import", folder, "--out", folder / "a.zarr", "--motion", "240/25")
        assert (status, said[:6]) == (0, "1 file")
    (folder / "005.nc").write_text("<html>Not found</html>")
    status, said = command("import", folder, "--out", folder / "a.zarr")
    assert (status, "005.nc: is a web page" in said) == (1, True)


def test_an_input_is_never_the_output(tmp_path, event):
    data.import_to_store(event[:2], store := tmp_path / "a.nc")
    (tmp_path / "link.nc").symlink_to(store)
    before = store.read_bytes()
    for given, overwrite in [(store, True), (tmp_path / "link.nc", False), (tmp_path, True)]:
        with pytest.raises(core.HookechoError, match="would replace the input"):
            data.import_to_store([given, event[2]], store, overwrite=overwrite)
    assert store.read_bytes() == before


@pytest.mark.parametrize("suffix", [".zarr", ".nc"])
def test_a_link_is_written_through(tmp_path, event, suffix):
    (link := tmp_path / f"link{suffix}").symlink_to(tmp_path / "target")
    for files, overwrite, count in [(event[:2], False, 2), (event, False, 4), (event[:3], True, 3)]:
        data.import_to_store(files, link, overwrite=overwrite)
        assert link.is_symlink()
        assert data.open_storms(tmp_path / "target").sizes["storm"] == count


@pytest.mark.parametrize("name", ["a.zarr", "a.nc"])
@pytest.mark.parametrize("is_new", [False, True])
def test_a_full_disk_gets_one_line_and_leaves_the_store(command, tmp_path, whole, name, is_new):
    noise = np.random.default_rng(0).uniform(0, 60, whole["reflectivity"].shape).astype("float32")
    data.save_storms(
        whole.assign(reflectivity=whole["reflectivity"].copy(data=noise)), tmp_path / "in.nc"
    )
    out = tmp_path / name
    if not is_new:
        data.save_storms(whole.isel(storm=[0]).assign_coords(storm=["a"]), out)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        status, said = command("import", tmp_path / "in.nc", "--out", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, said.count("\n")) == (1, 1)
    assert re.match(f"hookecho: {out}: wasn't written, because .*disk is full", said)
    assert {path.name for path in tmp_path.iterdir()} == {"in.nc"} | (set() if is_new else {name})
    assert is_new or data.open_storms(out).load().sizes["storm"] == 1


def test_storms_with_and_without_soundings_and_examples_share_a_store(tmp_path, event):
    out = tmp_path / "a.zarr"
    data.import_to_store(event[:2], out)
    outcome = data.import_to_store(event[2], out, sounding=real("okc-sounding"))
    assert outcome.notes == ["The sounding is over 12 hours from 1 of the scans."]
    for _ in range(2):
        data.import_to_store(real("storm"), out)
    stored = data.open_storms(out)
    assert stored["u_wind"].notnull().all("level").values.tolist() == [False, False, True, False]
    assert "sounding_source" not in stored.attrs
    np.testing.assert_allclose(
        stored["vorticity"][3], data.open_storms(real("storm"))["vorticity"][0], atol=1e-9
    )


def test_stores_can_be_merged(tmp_path, event):
    data.import_to_store(event[:2], tmp_path / "a.zarr")
    data.import_to_store(event[1:], tmp_path / "b.nc")
    outcome = data.import_to_store([tmp_path / "a.zarr", tmp_path / "b.nc"], tmp_path / "c.zarr")
    assert (outcome.added, data.open_storms(tmp_path / "c.zarr").sizes["storm"]) == (4, 4)


def test_bad_files_are_reported_and_skipped(command, tmp_path, event, whole):
    (tmp_path / "notes.txt").write_text("not radar")
    (tmp_path / "cut.nc").write_bytes(event[0].read_bytes()[:5000])
    bad = [tmp_path / name for name in ("notes.txt", "cut.nc", "absent")]
    status, said = command("import", *bad, *event, "--out", tmp_path / "a.zarr")
    assert status == 1
    assert [said.count(f"hookecho: {path}: ") for path in bad] == [1, 1, 1]
    assert "7 files, 3 skipped. Added 4 scans" in said
    assert_holds(tmp_path / "a.zarr", whole)


def test_a_volume_without_storms_is_a_result(command, tmp_path):
    calm = write_gridrad(tmp_path / "calm.nc", storms=[])
    status, said = command("import", calm, "--out", tmp_path / "a.zarr")
    assert (status, "1 with no storms" in said) == (0, True)
    assert list(tmp_path.iterdir()) == [calm]
    assert data.import_radar(calm).sizes["storm"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "add --motion DEG/KNOTS, --sounding FILE"),
        (["--motion", "fast"], "like 240/25"),
        (["--motion", "400/20"], "like 240/25"),
        (["--site", "OKC"], "no NEXRAD site 'OKC'"),
        (["--margin", "99"], "0 to 16"),
        (["--sounding", "absent.txt"], "absent.txt: there is no such file"),
        (["--reports", "absent.csv"], "absent.csv: there is no such file"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, tmp_path, event, options, message):
    status, said = command("import", event[0], "--out", tmp_path / "a.zarr", *options)
    assert (status, said.count("\n"), list(tmp_path.iterdir())) == (1, 1, [])
    assert message in said


def test_other_stores_and_folders_are_left_alone(command, tmp_path, event):
    data.save_storms(data.simulate_storms(2), tmp_path / "simulated.zarr")
    data.import_to_store(event[:2], tmp_path / "wide.zarr", margin=2)
    (tmp_path / "photos.zarr").mkdir()
    (tmp_path / "photos.zarr" / "a.jpg").touch()
    (tmp_path / ".busy.zarr.import").mkdir()
    radar = shutil.copy(event[0], tmp_path / "radar.nc")
    messages = {
        "simulated.zarr": "simulated",
        "wide.zarr": "same --margin",
        "radar.nc": "no storms",
    }
    messages |= {"photos.zarr": "other things", "busy.zarr": "another import", "a.csv": ".zarr or"}
    with filelock.FileLock(tmp_path / ".busy.zarr.import" / "lock"):
        for name, message in messages.items():
            status, said = command("import", *event, "--out", tmp_path / name)
            assert (status, message in said) == (1, True), said
    assert radar.read_bytes() == event[0].read_bytes()
    assert command("import", *event, "--out", tmp_path / "wide.zarr", "--overwrite")[0] == 0
    assert data.open_storms(tmp_path / "wide.zarr").sizes["x"] == 32


_KILLED = """
import os, signal, sys, zarr
from hookecho.cli import main
grow = zarr.Array.__setitem__
zarr.Array.__setitem__ = lambda *given: (grow(*given), os.kill(os.getpid(), signal.SIGKILL))
main(sys.argv[1:])
"""


def test_a_kill_while_writing_leaves_the_store_whole_and_resumes(
    tmp_path, event, whole, monkeypatch
):
    data.import_to_store(event[:2], out := tmp_path / "a.zarr")
    before = {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}
    killed = subprocess.run([sys.executable, "-c", _KILLED, "import", *event, "--out", out])
    assert killed.returncode == -9
    assert {file: file.read_bytes() for file in out.rglob("*") if file.is_file()} == before
    monkeypatch.delattr(batch, "survey")  # no volume is read twice
    assert data.import_to_store(event, out).notes == [
        "Resumed, with 2 of the volumes read already."
    ]
    assert_holds(out, whole)
    assert list(tmp_path.iterdir()) == [out]


def test_without_an_atomic_swap_a_stop_between_renames_is_undone(
    tmp_path, event, whole, monkeypatch
):
    def stop(*_):
        raise KeyboardInterrupt

    data.import_to_store(event[:2], out := tmp_path / "a.zarr")
    monkeypatch.setattr(append, "_exchange", lambda *_: False)
    with monkeypatch.context() as patch:
        replace = type(out).replace
        patch.setattr(type(out), "replace", lambda a, b: stop() if b == out else replace(a, b))
        with pytest.raises(KeyboardInterrupt):
            data.import_to_store(event[2:], out)
    data.import_to_store(event[2:], out)
    assert_holds(out, whole)


def test_a_scheduler_gives_the_same_store(command, tmp_path, event, whole):
    from distributed import LocalCluster

    (bad := tmp_path / "bad").write_text("not radar")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, processes=False, protocol="tcp", **options) as cluster:
        address = cluster.scheduler_address
        status, said = command(
            "import", bad, *event, "--out", tmp_path / "a.zarr", "--scheduler", address
        )
        assert cluster.scheduler.n_tasks == 5
    assert (status, f"{bad}: is text" in said) == (1, True)
    assert_holds(tmp_path / "a.zarr", whole)
