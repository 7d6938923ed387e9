"""The command that opens the dashboard."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from hookecho.cli.options import DEFAULT_INPUTS, Inputs


def serve(
    storms: Path | None = None,
    /,
    *,
    inputs: Inputs = DEFAULT_INPUTS,
    port: Annotated[int | None, Parameter(validator=validators.Number(gte=0, lte=65535))] = None,
    browser: bool = True,
) -> None:
    """Open the dashboard, on this computer only.

    Parameters
    ----------
    storms
        A storm store, or one of the first paper's example files. The default is simulated storms.
    port
        The default is 5006, or any free port if that is taken.
    browser
        Open a browser tab.
    """
    from hookecho.dashboard.server import run
    from hookecho.dashboard.workspace import Workspace
    from hookecho.data.bundled import archive_forecasts

    model, opened = inputs.open(storms)
    known = archive_forecasts().values if storms is None and inputs == DEFAULT_INPUTS else None
    run(Workspace(opened, model, inputs.read_profile(), known), port, browser)
