"""Importing an event as its volumes arrive.

Volumes are surveyed a few at a time. After each few, all the surveys so far are tracked afresh and
shown, straight from the folder of work. The store is written once, at the end. So it is the same as
`import_to_store` would make of the same volumes, however often the work was stopped.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr
from dask.base import tokenize

from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.files import require_free
from hookecho.core.support.folders import STORE_MARKER
from hookecho.core.support.overlap import require_apart
from hookecho.data.download.archives import download_file
from hookecho.data.download.samples import samples_folder
from hookecho.data.events.kept import Kept, surveyed_tilts
from hookecho.data.events.volumes import Volumes, no_volumes
from hookecho.data.radar import batch
from hookecho.data.radar.assemble import assemble
from hookecho.data.radar.grouping import VolumeFiles
from hookecho.data.radar.importer import finishing, work_folder
from hookecho.data.radar.options import read_options
from hookecho.data.radar.outcome import Outcome
from hookecho.data.radar.survey import read_survey
from hookecho.data.radar.workers import Mapper, mapper
from hookecho.data.store import append
from hookecho.data.store.storms import open_storms


class SoFar(NamedTuple):
    """The storms of an event, with their radar pictures, and how many volumes are still to come."""

    storms: xr.Dataset
    kept: Kept
    to_come: int


def _in_batches(files: list[VolumeFiles]) -> Iterator[list[VolumeFiles]]:
    """Yield ever more volumes at once, so that tracking them afresh takes linear time in all."""
    done = 0
    while done < len(files):
        size = max(2, done // 4)
        yield files[done : done + size]
        done += size


class EventImport:
    """One event's import, which is checked when it is made and done by `run`.

    Parameters
    ----------
    volumes
        The event's volumes.
    out
        The store. By default it is under the samples folder, and named after all that decides it.
    overwrite
        Whether to replace a store that this import, with these options, didn't write.
    **options
        Those of `import_radar`, with any `reports` as a table.
    """

    def __init__(
        self, volumes: Volumes, out: Path | None, overwrite: bool = False, **options: Any
    ) -> None:
        self._volumes = volumes
        self._options = read_options(**options)
        self._overwrite = overwrite
        period = volumes.period
        soundings = batch.fingerprint(self._options.files)
        reports = self._options.reports
        listed = None if reports is None else tokenize(*(reports[k].tolist() for k in reports))
        others = {k: v for k, v in options.items() if k not in ("sounding", "reports")}
        self._request = tokenize(str(period), soundings, listed, others)
        name = f"{period.site}_{period.start:%Y%m%dT%H%M}_{self._request[:6]}.zarr"
        self.out = out or samples_folder() / "events" / name
        if self.out.suffix not in (".zarr", ".nc"):
            raise HookechoError(
                f"{out}: end the name in .zarr or .nc, to say which format to write"
            )
        if out is None:
            self.out.parent.mkdir(parents=True, exist_ok=True)
        paths = [path for files in volumes.files for path in files]
        require_apart([*paths, *self._options.files], self.out)
        require_free(self.out, True, STORE_MARKER if self.out.suffix == ".zarr" else None)

    def _files_key(self) -> str:
        """Return text that changes when any of the volumes' files arrives or grows."""
        paths = [path for files in self._volumes.files for path in files]
        return tokenize([(path.name, path.exists() and path.stat().st_size) for path in paths])

    def _is_done(self) -> bool:
        """Return whether the store is finished. Refuse one that couldn't be made again."""
        if self._overwrite or not self.out.exists():
            return False
        at_hand = [files for files in self._volumes.files if all(map(Path.is_file, files))]
        with open_storms(self.out) as store:
            if store.attrs.get("event_request") == self._request:
                is_whole = len(at_hand) == len(self._volumes.files)
                if is_whole and store.attrs.get("event_files") == self._files_key():
                    return True
                if set(store["volume"].values) <= set(map(batch.fingerprint, at_hand)):
                    return False
        raise HookechoError(
            f"{self.out}: was made from other volumes or with other options; choose another --out, "
            "or pass --overwrite"
        )

    def _is_wanted(self, files: VolumeFiles, survey: Path) -> bool:
        volumes = self._volumes
        period = volumes.period
        surveyed = read_survey(survey)
        is_in_time = files[0] in volumes.addresses or period.start <= surveyed.time <= period.end
        return is_in_time and (volumes.site_is_known or period.site in surveyed.site.upper())

    def _surveys(
        self, folder: Path, run: Mapper, outcome: Outcome, progress: Progress
    ) -> Iterator[tuple[dict[VolumeFiles, Path], int]]:
        """Fetch and survey the volumes. Yield all the surveys so far, and the number to come."""
        volumes = self._volumes
        saved: dict[VolumeFiles, Path] = {}
        done = 0
        for some in _in_batches(volumes.files):
            paths = []
            for path in (path for files in some for path in files):
                address = volumes.addresses.get(path)
                if address and not download_file(address, path):
                    outcome.skip(f"{address}: is listed, but the archive answered 404")
                else:
                    paths.append(path)
            held = {survey.stem for survey in saved.values()}
            new = batch.survey_all(paths, held, self._options.request, folder, run, outcome, silent)
            saved |= {files: path for files, path in new.items() if self._is_wanted(files, path)}
            done += len(some)
            progress(done, len(volumes.files))
            yield saved, len(volumes.files) - done

    def _finished(self) -> SoFar:
        storms = open_storms(self.out)
        return SoFar(storms, Kept.of(storms), 0)

    def run(
        self,
        arrived: Callable[[SoFar], None] | None = None,
        workers: int | None = None,
        progress: Progress = silent,
    ) -> Outcome:
        """Import the event, or carry on from where an earlier run stopped.

        `arrived` is called whenever there is more to show, and last with the finished store.
        """
        outcome = Outcome()
        period = self._volumes.period
        with work_folder(self.out) as folder, mapper(None, workers) as run:
            if self._is_done():
                outcome.repeated = sum(map(len, self._volumes.files))
            else:
                saved: dict[VolumeFiles, Path] = {}
                for saved, to_come in self._surveys(folder, run, outcome, progress):
                    if arrived and to_come:
                        so_far = assemble(saved, None, self._options, Outcome())
                        if so_far.storms.sizes["storm"]:
                            storms = so_far.storms.assign_attrs(source=str(period))
                            arrived(SoFar(storms, Kept(surveyed_tilts(so_far.surveys)), to_come))
                self._write(saved, folder, outcome)
            if arrived:
                arrived(self._finished())
        return outcome

    def _write(self, saved: dict[VolumeFiles, Path], folder: Path, outcome: Outcome) -> None:
        period = self._volumes.period
        outcome.notes = ["Resumed from an earlier run."] if outcome.notes else []
        assembled = assemble(saved, None, self._options, outcome)
        if not assembled.storms.sizes["storm"]:
            if outcome.failures:
                raise HookechoError(outcome.failures[0])
            if not saved:
                raise no_volumes(period, self._volumes.files[0][0].parent)
            raise HookechoError(f"no volume of {period} has a storm; choose other times")
        marks = {"event_request": self._request, "event_files": self._files_key()}
        storms = assembled.storms.assign_attrs(marks, source=str(period))
        finish = finishing(assembled, None, [], self._options.reports)
        append.create(self.out, storms, folder, finish, silent)
        outcome.count(storms["label"].values)
