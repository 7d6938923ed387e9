"""Running a study so that it survives: each member is saved as it finishes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import xarray as xr
from dask.base import tokenize

from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError, decoding
from hookecho.core.support.files import PathOrText, save_result
from hookecho.core.support.spread import as_given
from hookecho.core.variants.study import Study

STUDY_FILE = "study.nc"
FORMAT_VERSION = 1
WORK_VERSION = 1
"""Raise this when a change to the code alters what a saved member would hold."""
HERE = "here"
"""As a scheduler: work in this process, one member after another."""


def member_keys(study: Study) -> list[str]:
    """For each member, a hash of everything that decides its result."""
    functions = tokenize(study.fit, study.describe, study.score)
    return [
        tokenize(WORK_VERSION, functions, m.task, m.described_on, dict(m.shift), m.align)[:20]
        for m in study.members
    ]


def assemble(study: Study, results: dict[int, xr.Dataset]) -> xr.Dataset:
    """The finished members, the original among them, on one grid that holds them all."""
    order = sorted(results)
    members, original = [study.members[k] for k in order], results[0]
    whole = xr.concat([results[k].reset_coords(drop=True) for k in order], "variant", join="outer")
    # Names and places of the original's points, for drawing them.
    extras = original.drop_vars(list(original.data_vars)).reset_coords().reindex_like(whole)
    whole = whole.assign_coords(
        {
            name: value.fillna("") if value.dtype == object else value
            for name, value in extras.items()
        }
    )
    shifts = {
        f"shift_{dim}": ("variant", [member.shift.get(dim, 0) for member in members])
        for dim in {dim for member in members for dim in member.shift}
    }
    whole = whole.assign(shifts).assign_coords(
        variant=[member.name for member in members],
        kind=("variant", [member.kind for member in members]),
    )
    about = {"format": "hookecho study", "format_version": FORMAT_VERSION, "title": study.title}
    return whole.assign_attrs({**study.attrs, **about, "members": len(study.members)})


def carried_out(
    study: Study, indices: Sequence[int], scheduler: str | None, workers: int | None = None
) -> Iterator[tuple[int, xr.Dataset]]:
    """These members' results, in the order that they finish."""
    if scheduler == HERE or not indices:
        yield from ((index, study.carry_out(index)) for index in indices)
        return
    from distributed import KilledWorker, as_completed

    from hookecho.core.support.cluster import cluster

    with cluster(scheduler, min(workers or len(indices), len(indices))) as client:
        shared = client.submit(as_given, study, pure=False)
        futures = {client.submit(Study.carry_out, shared, k, pure=False): k for k in indices}
        try:
            for future in as_completed(futures, loop=client.loop):
                yield futures[future], future.result()
        except KilledWorker as error:
            raise HookechoError(
                "one variant keeps killing its worker, most likely for lack of memory; "
                "run again with fewer --workers, and the finished ones will be kept"
            ) from error


def run_study(
    study: Study,
    folder: PathOrText,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> xr.Dataset:
    """Carry out whichever members `folder` doesn't hold yet, and write the whole to its study.nc.

    Work goes to local Dask processes, to the cluster at the address `scheduler`, or with "here"
    to this process. The study.nc of a different study is kept, under another name.
    """
    folder = Path(folder)
    if len({member.name for member in study.members}) < len(study.members):
        raise HookechoError("two variants have the same name; give each its own")
    keys = member_keys(study)
    (folder / "members").mkdir(parents=True, exist_ok=True)
    files = [folder / "members" / f"{key}.nc" for key in keys]
    waiting = [index for index, file in enumerate(files) if not file.exists()]
    progress(len(files) - len(waiting), len(files))
    finished = carried_out(study, waiting, scheduler, workers)
    for done, (index, result) in enumerate(finished, len(files) - len(waiting) + 1):
        save_result(result, files[index], overwrite=True)
        progress(done, len(files))

    whole = assemble(study, {index: xr.load_dataset(file) for index, file in enumerate(files)})
    whole.attrs["key"] = tokenize(keys)[:20]
    if (path := folder / STUDY_FILE).exists() and (old := load_study(path).key) != whole.key:
        path.replace(folder / f"study-{old}.nc")
    save_result(whole, path, overwrite=True)
    return whole


def load_study(path: PathOrText) -> xr.Dataset:
    """A finished study, from its folder or its file."""
    file = Path(path, STUDY_FILE) if Path(path).is_dir() else Path(path)
    with decoding(f"{file}: is no finished study; `hookecho variants` writes one"):
        study = xr.load_dataset(file, engine="netcdf4")
    if study.attrs.get("format") != "hookecho study":
        raise HookechoError(f"{file}: is not a study; `hookecho variants` writes one")
    if study.attrs["format_version"] != FORMAT_VERSION:
        raise HookechoError(f"{file}: is from a later hookecho; upgrade")
    if "log_description" in study:  # as the bundled studies are packed
        study["description"] = np.exp2(study["log_description"]).astype(np.float32)
    return study.drop_vars("log_description", errors="ignore")
