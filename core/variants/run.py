"""Running a study so that it survives: each member is saved as it finishes."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import xarray as xr
from dask.base import tokenize

from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError, decoding
from hookecho.core.support.files import PathOrText, require_free, save_result, writing
from hookecho.core.support.spread import as_given
from hookecho.core.variants.study import Study

STUDY_FILE = "study.nc"
MEMBERS = "members"
FORMAT_VERSION = 2
"""Version 2 adds `counterpart`. A study without that is still written as version 1."""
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
    members = [study.members[k] for k in order]
    whole = xr.concat([results[k].reset_coords(drop=True) for k in order], "variant", join="outer")
    # The names and places of the original's points are kept for drawing them.
    details = results[0].coords.to_dataset().reset_coords().reindex_like(whole)
    for name, values in details.items():
        whole.coords[name] = values.fillna("") if values.dtype.kind in "OT" else values
    whole.coords["variant"] = [member.name for member in members]
    whole.coords["kind"] = ("variant", [member.kind for member in members])
    for dim in sorted({dim for member in members for dim in member.shift}):
        whole[f"shift_{dim}"] = ("variant", [member.shift.get(dim, 0) for member in members])
    if any(member.place for member in members):
        places = np.array([member.place or (np.nan, np.nan) for member in members])
        whole["variant_latitude"] = ("variant", places[:, 0])
        whole["variant_longitude"] = ("variant", places[:, 1])
    if any(member.counterparts is not None for member in study.variants):
        in_place = np.eye(whole.sizes["point"], dtype=bool)
        matrices = [in_place if m.counterparts is None else m.counterparts for m in members]
        whole["counterpart"] = (("variant", "point", "other_point"), matrices)
    if study.truth is not None:
        whole.update(study.truth.reset_coords(drop=True).reindex_like(whole, fill_value=False))
        whole.attrs |= {f"{name}_is": words for name, words in study.truth.attrs.items()}
    version = FORMAT_VERSION if "counterpart" in whole else 1
    about = {"format": "hookecho study", "format_version": version, "title": study.title}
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


def _require_study_folder(folder: Path) -> None:
    """Make the folder. Refuse it if it can't be written, or if its study.nc is something else."""
    try:
        (folder / MEMBERS).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HookechoError(
            f"{folder}: can't be a study's folder ({error.strerror}); choose another name"
        ) from error
    require_free(folder / MEMBERS / STUDY_FILE, overwrite=True)
    require_free(folder / STUDY_FILE, overwrite=True)
    if (folder / STUDY_FILE).exists():
        try:
            load_study(folder)
        except HookechoError as error:
            raise HookechoError(
                f"{folder}: its {STUDY_FILE} is no study that can be read; "
                "move that file, or choose another folder"
            ) from error


def _saved_member(file: Path) -> xr.Dataset | None:
    """A member's result, or None if its file is absent or damaged, so that it is trained again."""
    try:
        with decoding("damaged"):
            member = xr.load_dataset(file, engine="netcdf4")
    except HookechoError:
        return None
    return member if {"description", "skill", "baseline", "failed"} <= set(member) else None


def run_study(
    study: Study,
    folder: PathOrText,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> xr.Dataset:
    """Train and describe a study's original and its variants, resuming any earlier run.

    Each member is saved as it finishes, under a hash of its task, data and settings. The whole is
    written to the folder's study.nc. That of a different study is kept, under another name.

    Parameters
    ----------
    study : Study
        The task and its variants.
    folder : str or path
        Where the results are kept. It is made if need be, and nothing in it is deleted.
    scheduler : str, optional
        The address of a Dask cluster, or "here" to work in this process. The default is to start
        local Dask processes.
    workers : int, optional
        The number of local processes. The default is one for each core.
    progress : callable
        Called with the number of members finished, and the number in all.

    Returns
    -------
    xarray.Dataset
        For each ``variant``, with the original first: its ``kind``, its ``description`` on the
        original's coordinates, its ``skill`` and ``baseline``, and whether it ``failed`` to beat
        the baseline. A study of real places also has ``latitude`` and ``longitude``, and the
        attributes ``target_latitude`` and ``target_longitude``, in degrees.

    Raises
    ------
    HookechoError
        If two variants share a name, the folder can't be used, `workers` is given with a
        scheduler, or the cluster doesn't answer.

    References
    ----------
    Tesch, Kollet and Garcke (2021), "Variant approach for identifying spurious relations that deep
    learning models learn".

    Examples
    --------
    >>> import tempfile
    >>> from hookecho import data
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = run_study(data.read_study("river-linear", draws=1), folder, "here")
    >>> result["kind"].values.tolist()
    ['original', 'sampling', 'location', 'location']
    """
    folder = Path(folder)
    if len({member.name for member in study.members}) < len(study.members):
        raise HookechoError("two variants have the same name; give each its own")
    is_local = scheduler is None or (scheduler == HERE and workers == 1)
    if workers is not None and not (is_local and workers >= 1):
        raise HookechoError("--workers counts local processes; give 1 or more, and no --scheduler")
    _require_study_folder(folder)
    keys = member_keys(study)
    files = [folder / MEMBERS / f"{key}.nc" for key in keys]
    saved = enumerate(map(_saved_member, files))
    results = {index: member for index, member in saved if member is not None}
    progress(len(results), len(files))
    waiting = [index for index in range(len(files)) if index not in results]
    for index, result in carried_out(study, waiting, scheduler, workers):
        save_result(result, files[index], overwrite=True)
        results[index] = xr.load_dataset(files[index])
        progress(len(results), len(files))

    whole = assemble(study, results)
    whole.attrs["key"] = tokenize(keys)[:20]
    path = folder / STUDY_FILE
    if path.exists():
        earlier = load_study(path)
        if earlier.attrs.get("key") != whole.attrs["key"]:
            with writing(folder / f"study-{earlier.attrs.get('key')}.nc", overwrite=True) as draft:
                shutil.copy(path, draft)
    save_result(whole, path, overwrite=True)
    return whole


def load_study(path: PathOrText) -> xr.Dataset:
    """Open a finished study.

    Parameters
    ----------
    path : str or path
        The folder that `run_study` was given, or a study's NetCDF file.

    Returns
    -------
    xarray.Dataset
        The study as `run_study` returned it, in memory.

    Raises
    ------
    HookechoError
        If there is no finished study there, or it is damaged or from a later version of hookecho.
    """
    file = Path(path, STUDY_FILE) if Path(path).is_dir() else Path(path)
    with decoding(f"{file}: is no finished study; `hookecho variants` writes one"):
        study = xr.load_dataset(file, engine="netcdf4")
    if study.attrs.get("format") != "hookecho study":
        raise HookechoError(f"{file}: is not a study; `hookecho variants` writes one")
    if study.attrs.get("format_version", 1) not in range(1, FORMAT_VERSION + 1):
        raise HookechoError(f"{file}: is from a later hookecho; upgrade")
    if "log_description" in study:  # The bundled studies are packed in this way.
        study["description"] = np.exp2(study["log_description"]).astype(np.float32)
    absent = {"description", "attribution", "kind", "skill", "baseline", "failed"} - {
        *study.variables
    }
    if absent:
        raise HookechoError(f"{file}: has lost its {min(absent)}; run the study again")
    return study.drop_vars("log_description", errors="ignore")
