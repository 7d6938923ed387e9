"""The command that downloads public files."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from hookecho import data
from hookecho.cli.console import progress_bar, say


def _samples(names: tuple[str, ...], everything: bool) -> None:
    """Fetch the named samples, or list them all if none is named."""
    from hookecho.data.download.samples import SAMPLES, samples_folder

    for name in SAMPLES if everything else names:
        for member in [key for key in SAMPLES if key.startswith(f"{name}/")] or [name]:
            print(data.fetch_sample(member))
    if not (names or everything):
        for name, sample in SAMPLES.items():
            print(f"{name:25}{sample.about} ({sample.credit})")
        say(f"`hookecho fetch NAME` saves one under {samples_folder()}")


def fetch(
    *names: str,
    everything: Annotated[bool, Parameter(name="--all", negative="")] = False,
    site: str | None = None,
    gridrad: str | None = None,
    start: str | None = None,
    end: str | None = None,
    out: Path | None = None,
    url: str | None = None,
) -> None:
    """Download samples or radar volumes, and print their paths. With no name, list the samples.

    Parameters
    ----------
    names
        The samples to get. The part of a name before a slash gets its whole group.
    everything
        Get every sample, which is about 50 MB. The tests use those that are there.
    site
        Get this NEXRAD radar's Level II volumes from --start to --end.
    gridrad
        Get the GridRad-Severe event that began on this day, such as 2011-04-27.
    start
        The earliest volume, such as 1999-05-03T23:00 (UTC).
    end
        The latest volume.
    out
        The folder for volumes. The default is under the samples folder.
    url
        A mirror of the archive.
    """
    from hookecho.core.support.errors import HookechoError

    downloads = [choice for choice in (names or everything, site, gridrad) if choice]
    if len(downloads) > 1:
        raise HookechoError("samples, --site and --gridrad are separate downloads; give one")
    if not (site or gridrad):
        if start or end or out or url:
            raise HookechoError("--start, --end, --out and --url go with --site or --gridrad")
        _samples(names, everything)
        return
    options: dict[str, Any] = {"on_missing": say}
    if url:
        options["url"] = url
    with progress_bar("Downloading") as progress:
        if gridrad:
            paths = data.fetch_gridrad(gridrad, start, end, out, progress=progress, **options)
        elif site and start and end:
            paths = data.fetch_level2(site, start, end, out, progress=progress, **options)
        else:
            raise HookechoError("--site needs times; add --start and --end, like 1999-05-03T23:00")
    print(*paths, sep="\n")
