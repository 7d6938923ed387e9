import pytest

from hookecho import data
from hookecho.cli import main
from tests.data.radar.helpers import real


@pytest.fixture(scope="session")
def spc():
    return data.read_reports(real("spc-reports"))


@pytest.fixture(scope="session")
def may3(tmp_path_factory):
    """3 May 1999, imported by the command with no other option."""
    store = tmp_path_factory.mktemp("may3") / "may3.zarr"
    options = ["--sounding", real("okc-sounding"), "--reports", real("spc-reports")]
    assert main(list(map(str, ["import", real("ktlx"), "--out", store, *options]))) == 0
    return data.open_storms(store).load()
