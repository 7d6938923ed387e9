import pytest

from hookecho.cli import main


@pytest.fixture
def command(capsys):
    """Runs hookecho, and returns its status and all that it printed."""

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run
