"""`hookecho event`, against a loopback archive whose volumes are made from simulated storms."""

import shutil
import threading

import pytest
import xarray as xr

from hookecho import data
from hookecho.cli import event, main
from hookecho.dashboard.application import server as dashboard
from hookecho.data.radar import batch
from tests.simulated_event import write_reports

PERIOD = ["KSIM", "2011-04-27T20:00", "2011-04-27T20:30"]


@pytest.fixture
def surveyed(monkeypatch, simulated_event, _surveys={}):  # noqa: B006 (it lasts for the module)
    """The names of the files that have been read. Each is really surveyed only once."""
    names = []
    survey = batch.survey

    def remembering(files, request):
        names.append(files[0].name)
        key = batch.fingerprint(files)
        if key not in _surveys:
            _surveys[key] = survey(files, request)
        return _surveys[key]

    monkeypatch.setattr(batch, "survey", remembering)
    return names


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOOKECHO_DATA_DIR", str(tmp_path / "samples"))
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main(["event", *map(str, words)])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def archive(server, simulated_event):
    volumes = {path.name: path for path in sorted((simulated_event / "volumes").iterdir())}
    server.broken = set()

    def answer(path, query):
        name = path.rpartition("/")[2]
        if (name or "listing") in server.broken:
            return 200, b"cut", {"Content-Length": 99}
        if name:
            return 200, volumes[name].read_bytes()
        keys = "".join(f"<Contents><Key>{query['prefix']}{k}</Key></Contents>" for k in volumes)
        return 200, f"<ListBucketResult>{keys}</ListBucketResult>".encode()

    server.answer = answer
    return server


def test_it_resumes_to_the_store_that_an_import_gives(run, archive, simulated_event, surveyed):
    words = (
        *PERIOD,
        "--url",
        archive.url,
        "--reports",
        simulated_event / "reports.csv",
        "--no-serve",
    )
    archive.broken = {"KSIM20110427_201500_V06"}
    status, _, said = run(*words)
    assert status == 1
    assert "repeat the command to resume" in said

    archive.broken = set()
    archive.asked.clear()
    status, path, said = run(*words)
    assert (status, len(archive.asked)) == (0, 3)
    assert len(surveyed) == len(set(surveyed)) == 5
    ours = data.open_storms(path.strip())
    xr.testing.assert_equal(ours, data.open_storms(simulated_event / "store.zarr"))
    assert len(data.stored_reports(ours)) == 1

    archive.broken = {"listing"}
    status, again, said = run(*words)
    assert (status, again, len(surveyed)) == (0, path, 5)
    assert "only the volumes fetched before are used" in said


def test_the_page_opens_early_and_fills_in(run, archive, simulated_event, surveyed, monkeypatch):
    opened = threading.Event()
    answer = archive.answer
    archive.answer = lambda path, query: ("2010" in path and opened.wait(60), answer(path, query))[
        1
    ]
    threads = set(threading.enumerate())
    seen = []

    def serve(library, port, browser, view):
        for _ in range(2):
            workspace = library.workspace(*library.first)
            seen.append((view, workspace.size, workspace.remark, len(workspace.reports)))
            assert workspace.kept.tilt(workspace.kept.tilt_name(workspace.columns["volume"][-1]))
            opened.set()
            for thread in set(threading.enumerate()) - threads:
                if thread.name == "hookecho-event":
                    thread.join()
        library.scheduler.stop()

    monkeypatch.setattr(dashboard, "run", serve)
    monkeypatch.setattr(event, "_CHANGEOVER_SECONDS", 0)
    run(*PERIOD, "--url", archive.url, "--reports", simulated_event / "reports.csv", "--port", 0)
    assert seen == [("?page=event", 4, "Volumes still to come: 3", 1), ("?page=event", 10, "", 1)]


def test_a_folder_needs_no_network_and_a_date_past_the_reports_says_so(
    run, simulated_event, surveyed, tmp_path, monkeypatch
):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it used the network"))
    folder = shutil.copytree(simulated_event / "volumes", tmp_path / "volumes")
    (folder / "KXYZ20110427_200000_V06").write_text("another radar's")
    (folder / "KSIM20110428_200000_V06").write_text("another day's")
    words = *PERIOD[:2], "2011-04-27T20:05", "--folder", folder, "--no-serve", "--out", "e.zarr"
    status, _, said = run(*words)
    assert status == 0
    assert "there are no reports on this computer" in said

    earlier = write_reports(tmp_path / "earlier.csv", begins=-2 * 24 * 60)
    status, _, said = run(*words, "--reports", earlier)
    assert "Every label is unknown" in said
    assert "the reports run only from 2011-04-25 to 2011-04-25" in said
    assert data.open_storms("e.zarr")["label"].values.tolist() == [-1] * 4

    status, _, said = run(*words, "--motion", "240/25")
    assert status == 1
    assert "e.zarr: was made from other volumes or with other options" in said
    assert run(*words, "--motion", "240/25", "--overwrite")[0] == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("KSIM 2011-04-27T20:00 2011-04-27T19:00", "end within 2 days after the start"),
        ("KSIM yesterday 2011-04-27T19:00", "can't read the time 'yesterday'"),
        ("KSIM 2012-04-27T20:00 2012-04-27T21:00", "has no volume of KSIM from 2012-04-27T20:00"),
        ("KTLX 2011-04-27T20:00 2011-04-27T21:00", "has no volume of KTLX"),
        ("KSIM 2011-04-27T20:00 2011-04-27T20:01", "motion is unknown"),
        ("KSIM 2011-04-27T20:00 2011-04-27T21:00 --out e.csv", "end the name in .zarr or .nc"),
    ],
)
def test_mistakes(run, simulated_event, surveyed, words, cause):
    status, _, said = run(*words.split(), "--folder", simulated_event / "volumes", "--no-serve")
    assert status == 1
    assert cause in said.splitlines()[-1]
