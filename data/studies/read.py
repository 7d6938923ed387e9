"""Turning a study file into a study that is ready to run. Mistakes are found before training."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError, checked, naming
from hookecho.core.support.files import PathOrText, read_toml
from hookecho.core.support.overlap import note_input
from hookecho.core.variants.own import model_study
from hookecho.core.variants.rain import RainTask, rain_study
from hookecho.core.variants.river import RiverTask, river_study
from hookecho.core.variants.study import Study
from hookecho.data import bundled, locations
from hookecho.data.download.samples import SAMPLES, fetch_sample
from hookecho.data.simulator.rain import simulate_weather
from hookecho.data.simulator.river import BASIN_TARGET, POINTS, simulate_basin, simulate_river
from hookecho.data.store.storms import open_storms
from hookecho.data.studies import planted
from hookecho.data.studies.gauges import Locate
from hookecho.data.studies.rivers import read_levels
from hookecho.data.studies.schema import FILES, Common, RainFile, RiverFile, TornadoFile
from hookecho.data.studies.weather import read_weather

EXAMPLES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
_STEPS_A_SAMPLE = 5  # Simulated times, which are enough to find a balanced set among them.
_LEAST_LEAKY_WINDOW = 24  # cells, so that the leak is clear of the causes
_MOST_LEAKY_MARGIN = 10  # cells, since the leaky storms are held in memory
_MOST_SIMULATED = 1e9  # values in the training samples, which take 4 GB


def _require_simulated(file: Common, keys: list[str], own_data: object) -> None:
    for key in keys:
        if own_data and getattr(file, key):
            raise HookechoError(f"`{key}` is only for simulated data; leave it out")


def _rain(file: RainFile, locate: Locate) -> Study:
    if file.wide and (file.wide == file.window or (file.wide - file.window) % 2):
        raise HookechoError("`wide` must differ from `window` by an even number, or be 0 for none")
    if bool(file.inputs) != bool(file.target):
        raise HookechoError("give both [[inputs]] and [target], or neither for simulated weather")
    _require_simulated(file, ["planted"], file.target)
    if file.planted and file.window < _LEAST_LEAKY_WINDOW:
        raise HookechoError(f"a planted leak needs a `window` of {_LEAST_LEAKY_WINDOW} or more")
    if file.target:
        weather = read_weather(file, file.target, locate)
    else:
        size = max(file.wide, file.window + 2 * file.shift)
        if file.samples * max(3 * size**2, 10_000) > _MOST_SIMULATED:
            raise HookechoError("that is too much weather to simulate; lower `samples` or `wide`")
        weather = simulate_weather(_STEPS_A_SAMPLE * file.samples, size, file.shift)
    options = file.model_dump(include={"model", "window", "samples", "epochs", "c", "methods"})
    task = RainTask(weather, threshold=file.threshold_mm, **options)
    task, truth = planted.leaky_rain(task) if file.planted else (task, None)
    return replace(rain_study(task, file.wide, file.draws, file.share), truth=truth)


def _river(file: RiverFile, locate: Locate) -> Study:
    if "grad-cam" in file.methods:
        raise HookechoError("Grad-CAM needs a convolution, which no river model has; remove it")
    _require_simulated(file, ["planted", "tributaries"], file.gauges)
    if file.ridge is not None and file.model != "linear":
        raise HookechoError("`ridge` is only for the linear model; leave it out")
    if file.gauges:
        levels, target = read_levels(file.gauges, locate)
    elif file.tributaries:
        levels = simulate_basin()
        target = BASIN_TARGET
    else:
        levels = simulate_river()
        target = POINTS // 2
    keys = {"model", "lead_hours", "test_years", "epochs", "methods", "ridge"}
    task = RiverTask(levels, target, **file.model_dump(include=keys))
    task, truth = planted.leaky_river(task) if file.planted else (task, None)
    return replace(river_study(task, file.shifts, file.draws, file.share), truth=truth)


def _tornado(file: TornadoFile, locate: Locate) -> Study:
    if file.model and not file.storms:
        raise HookechoError(
            "a model's variants train on its storms; set `storms`, or pass --storms"
        )
    _require_simulated(file, ["planted"], file.storms)
    options = file.model_dump(include={"methods", "draws", "share", "margin", "shift", "described"})
    margin = max(file.margin, file.shift)
    if file.planted:
        if margin > _MOST_LEAKY_MARGIN:
            raise HookechoError(
                f"with a leak, `margin` and `shift` are at most {_MOST_LEAKY_MARGIN}"
            )
        storms = bundled.leaky_training_storms(margin).load()
        return planted.leaky_tornado(model_study(bundled.leaky_model(), storms, **options))
    model = locations.open_model(locate(file.model)) if file.model else bundled.teaching_model()
    storms = open_storms(locate(file.storms)) if file.storms else bundled.teaching_storms(margin)
    return model_study(model, storms, **options)


_BUILDERS: dict[str, Callable[[Any, Locate], Study]] = {
    "rain": _rain,
    "river": _river,
    "tornado": _tornado,
}


def _locate(folder: Path, name: Path) -> Path:
    """Find a file that a study names. If it is missing, say whether it can be fetched."""
    try:
        return note_input(locations.locate(folder, name))
    except HookechoError as error:
        in_samples = Path(*name.parts[1:]).as_posix()
        if any(sample.path == in_samples for sample in SAMPLES.values()):
            raise
        raise HookechoError(
            f"{in_samples} is not in the samples folder, and `hookecho fetch` doesn't offer it; "
            "put your own copy there"
        ) from error


def fetch_example(name: str, progress: Progress = silent) -> None:
    """Download the samples that one of the `EXAMPLES` reads, if it has any."""
    samples = [key for key in SAMPLES if key.startswith(f"{name}/")]
    for done, sample in enumerate(samples):
        progress(done, len(samples))
        fetch_sample(sample)


def read_study(path: PathOrText, **changes: Any) -> Study:
    """Read a study file, and the data that it names.

    Parameters
    ----------
    path : str or path
        A TOML file, or the name of an example, such as "river-linear" or "tornado". The paths in a
        file are relative to its folder.
    **changes
        Values that replace the file's keys, such as ``draws=3``.

    Returns
    -------
    Study
        The task and its variants, ready for `hookecho.core.run_study`. Nothing is trained yet.

    Raises
    ------
    HookechoError
        If a key is unknown or out of range, a file can't be read, a window leaves the grid, or a
        variant would have too few samples.

    References
    ----------
    Tesch, Kollet and Garcke (2021), "Variant approach for identifying spurious relations that deep
    learning models learn".

    Examples
    --------
    >>> study = read_study("river-linear", draws=1)
    >>> [member.name for member in study.members]
    ['original', 'sample 1', '2 upstream', '2 downstream']
    """
    file = Path(path) if Path(path).is_file() else EXAMPLES.get(str(path))
    if file is None:
        raise HookechoError(
            f"{path}: there is no such file; the examples are {', '.join(EXAMPLES)}"
        )
    values = read_toml(file) | changes
    folder = file.parent
    with naming(file.name):
        task = str(values.get("task"))
        if task not in FILES:
            raise HookechoError(f"`task` must be one of {', '.join(FILES)}")
        if task != "tornado" and any(isinstance(value, Path) for value in changes.values()):
            raise HookechoError(f"is a {task} study, which takes no --storms or --model")
        settings: Any = checked(FILES[task], values)
        study = _BUILDERS[task](settings, partial(_locate, folder))
        if not study.variants:
            raise HookechoError("it has no variants; raise `draws`")
    attrs = {**study.attrs, "settings": settings.model_dump_json()}
    if settings.credit:
        attrs["credit"] = settings.credit
    return replace(study, title=settings.title or study.title, attrs=attrs)
