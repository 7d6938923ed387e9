"""The command that simulates storms."""

from pathlib import Path

from hookecho import data
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import Count, Overwrite, Seed


def simulate(
    *, out: Path, count: Count = 2000, seed: Seed = 0, size: int = 32, overwrite: Overwrite = False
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
    from hookecho.core.support.files import require_free
    from hookecho.core.support.folders import STORE_MARKER

    require_free(out, overwrite, STORE_MARKER if out.suffix == ".zarr" else None)
    storms = data.simulate_storms(count, seed, size)
    with progress_bar("Simulating") as progress:
        data.save_storms(storms, out, overwrite, progress)
    say(f"Wrote {count:,} simulated scans, {int(storms['label'].sum()):,} tornadic, to {out}")
