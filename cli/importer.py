"""The command that turns radar files into a storm store."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from hookecho import data
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import Flag, Paths, Workers

if TYPE_CHECKING:
    from hookecho.data.radar.outcome import Outcome


def _counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def summary(outcome: Outcome, out: Path) -> str:
    """Say what became of an import's files, and of the store."""
    remarks = {
        "with no storms": outcome.stormless,
        "imported before": outcome.repeated,
        "skipped": outcome.skipped,
    }
    files = _counted(outcome.read + outcome.repeated + outcome.skipped, "file")
    files += "".join(f", {count:,} {what}" for what, count in remarks.items() if count)
    labels = f"{outcome.tornadic:,} tornadic, {outcome.unknown:,} of unknown label"
    sentences = [f"{files}."]
    if outcome.added:
        sentences.append(f"Added {_counted(outcome.added, 'scan')} to {out}: {labels}.")
    if outcome.replaced:
        sentences.append(f"Replaced {_counted(outcome.replaced, 'scan')} of less full volumes.")
    if outcome.relabelled:
        sentences.append(f"Labelled {_counted(outcome.relabelled, 'earlier scan')} in {out}.")
    if len(sentences) == 1:
        sentences.append(f"{out} is unchanged." if out.exists() else f"{out} was not written.")
    return " ".join(sentences)


def import_(
    *files: Path,
    out: Path,
    sounding: Paths = (),
    sounding_time: str | None = None,
    reports: Paths = (),
    tracks: Paths = (),
    motion: str | None = None,
    site: str | None = None,
    margin: int = 0,
    grid: Literal["storm", "polar"] = "storm",
    dual_pol: Flag = False,
    scheduler: str | None = None,
    workers: Workers | None = None,
    overwrite: Flag = False,
) -> int:
    """Add the storms in radar files to a store. If interrupted, repeat the command to resume.

    Parameters
    ----------
    files
        NEXRAD Level II, ODIM, CfRadial, GridRad or TorNet files, TorNet's catalog.csv, stores,
        example files, or folders of them.
    out
        The store to make or add to: NAME.zarr or NAME.nc.
    sounding
        A sounding file, or pressure-level model output in NetCDF or GRIB (a folder, or repeated).
    sounding_time
        Which sounding of a file that has several, such as 2018-12-19T06:00 (UTC).
    reports
        An SPC or Storm Events table of tornadoes, to label the storms from. May be repeated.
    tracks
        A table of storm centres, such as GridRad-Severe's, in place of a search. May be repeated.
    motion
        DEG/KNOTS, such as 240/25 for storms from the west-south-west, for those seen only once.
    site
        The radar, such as KTLX, for old files that say neither inside nor in their names.
    margin
        Cells to add on each side of the 32 x 32 window, for size variants.
    grid
        The window along each storm's motion, or a polar sample like TorNet's, from Level II.
    dual_pol
        Add ZDR, KDP and the correlation coefficient to the window.
    scheduler
        The address of a Dask scheduler whose workers see the files at the same paths.
    workers
        Processes on this machine. The default is one a core, or none for a few files.
    overwrite
        Replace the store, rather than add to it.
    """
    with progress_bar("Importing") as progress:
        outcome = data.import_to_store(
            files,
            out,
            sounding=sounding or None,
            sounding_time=sounding_time,
            reports=reports or None,
            tracks=tracks or None,
            motion=motion,
            site=site,
            margin=margin,
            grid=grid,
            dual_pol=dual_pol,
            scheduler=scheduler,
            workers=workers,
            overwrite=overwrite,
            progress=progress,
        )
    for failure in outcome.failures:
        say(f"hookecho: {failure}")
    is_one_mistake = len(outcome.failures) == 1 and not (outcome.read or outcome.repeated)
    if outcome.relabelled or not is_one_mistake:
        say("\n".join([summary(outcome, out), *outcome.notes]))
    return 1 if outcome.failures else 0
