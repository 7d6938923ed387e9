"""Commands that get storms."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hookecho import data
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import Count, Overwrite


def simulate(
    *, out: Path, count: Count = 2000, seed: int = 0, size: int = 32, overwrite: Overwrite = False
) -> None:
    """Write a store of simulated storms.

    Parameters
    ----------
    out
        The store to write: NAME.zarr or NAME.nc.
    count
        The number of scans.
    seed
        The same seed gives the same storms.
    size
        Cells along each side of the grid, 1.5 km apart.
    """
    storms = data.simulate_storms(count, seed, size)
    with progress_bar("Simulating") as progress:
        data.save_storms(storms, out, overwrite, progress)
    say(f"Wrote {count:,} simulated scans, {int(storms['label'].sum()):,} tornadic, to {out}")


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
