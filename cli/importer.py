"""The command that turns radar files into a storm store."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hookecho import data
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import Count, Flag, Paths

if TYPE_CHECKING:
    from hookecho.data.radar.assemble import Outcome


def _some(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _summary(outcome: Outcome, out: Path) -> str:
    remarks = {
        "with no storms": outcome.stormless,
        "imported before": outcome.repeated,
        "skipped": len(outcome.failures),
    }
    files = _some(outcome.read + outcome.repeated + len(outcome.failures), "file")
    files += "".join(f", {count:,} {what}" for what, count in remarks.items() if count)
    labels = f"{outcome.tornadic:,} tornadic, {outcome.unknown:,} of unknown label"
    sentences = [f"{files}."]
    if outcome.added:
        sentences.append(f"Added {_some(outcome.added, 'scan')} to {out}: {labels}.")
    if outcome.relabelled:
        sentences.append(f"Labelled {_some(outcome.relabelled, 'earlier scan')} in {out}.")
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
    scheduler: str | None = None,
    workers: Count | None = None,
    overwrite: Flag = False,
) -> int:
    """Add the storms in radar files to a store. If interrupted, repeat the command to resume.

    Parameters
    ----------
    files
        NEXRAD Level II, ODIM, CfRadial, GridRad or the first paper's example files, or folders.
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
            scheduler=scheduler,
            workers=workers,
            overwrite=overwrite,
            progress=progress,
        )
    for failure in outcome.failures:
        say(f"hookecho: {failure}")
    if outcome.read or outcome.repeated or len(outcome.failures) > 1:
        say(" ".join([_summary(outcome, out), *outcome.notes]))
    return 1 if outcome.failures else 0
