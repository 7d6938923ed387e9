"""The command that downloads public files."""

from typing import Annotated

from cyclopts import Parameter

from hookecho import data
from hookecho.cli.console import say


def fetch(
    *names: str, everything: Annotated[bool, Parameter(name="--all", negative="")] = False
) -> None:
    """Download sample files and print their paths. With no name, list the samples.

    Parameters
    ----------
    names
        The samples to get.
    everything
        Get every sample.
    """
    from hookecho.data.samples import SAMPLES, samples_folder

    for name in SAMPLES if everything else names:
        print(data.fetch_sample(name))
    if not (names or everything):
        for name, sample in SAMPLES.items():
            print(f"{name:18}{sample.about} ({sample.credit})")
        say(f"`hookecho fetch NAME` saves one under {samples_folder()}")
