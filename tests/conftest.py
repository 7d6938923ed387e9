import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from hookecho import core, data
from hookecho.data.bundled import archive_forecasts
from hookecho.data.download.samples import samples_folder

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """Spare the collector the libraries' million objects, which it would walk again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("HOOKECHO_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    """No test touches the user's cache or reviews."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOOKECHO_CACHE_DIR", "XDG_DATA_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        yield


def _finder(folder, fix):
    def find(name):
        if not (path := folder / name).exists():
            pytest.skip(f"needs the real file {name}; {fix}")
        return path

    return find


@pytest.fixture(scope="session")
def real():
    """The path of a real file, read in place."""
    return _finder(samples_folder(), "`hookecho fetch --all` downloads every one")


@pytest.fixture(scope="session")
def oracle():
    """The path of a file of results from the first paper's authors' code."""
    folder = Path(os.environ.get("HOOKECHO_ORACLES", "oracles"))
    return _finder(folder, "set HOOKECHO_ORACLES to the folder that has it")


@pytest.fixture(scope="session")
def model():
    return data.teaching_model()


@pytest.fixture(scope="session")
def archive():
    return data.default_archive()


@pytest.fixture(scope="session")
def cases(archive):
    """Some of a case set of the default archive, in memory."""
    forecasts = archive_forecasts()
    return lambda name, rows: archive.isel(
        storm=core.case_set(archive, forecasts, name)[rows]
    ).load()


@pytest.fixture(scope="session")
def hits(cases):
    return cases("best-hits", slice(0, 100, 20))


@pytest.fixture(scope="session")
def small():
    """A labelled store on a grid small enough to train on in a second."""
    return data.simulate_storms(3000, seed=5, size=8, heights=[1000, 2000, 6000, 10000])


@pytest.fixture(scope="session")
def quick_recipe():
    widths = {"radar_maps": (4, 6), "sounding_maps": (4, 4), "dense": 8}
    return core.Recipe(architecture=widths, epochs=3, epoch_size=128, check_size=10, seed=1)


@pytest.fixture(scope="session")
def simulated_event(tmp_path_factory):
    """A folder with five `volumes` of simulated storms, `reports.csv`, and their `store.zarr`."""
    from tests.simulated_event import write_reports, write_volumes

    folder = tmp_path_factory.mktemp("event")
    volumes = write_volumes(folder / "volumes", 5)
    reports = write_reports(folder / "reports.csv")
    assert data.import_to_store(volumes, folder / "store.zarr", reports=reports).added == 10
    return folder
