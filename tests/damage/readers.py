"""Every reader, with a sound file for it and the whole of the job that such a file is read for."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import xarray as xr

from hookecho import core, data
from hookecho.core.training.checkpoint import Run
from hookecho.dashboard.classroom import lessons
from hookecho.data import bundled
from hookecho.data.radar.environment import open_environment
from hookecho.data.reviews import Entry, Reviews, Subject
from hookecho.data.soundings.gridded import open_model_output
from hookecho.data.tables.stations import read_positions, read_series
from hookecho.data.tables.tracks import read_tracks
from tests.core.model import test_own_model as own
from tests.data.radar import helpers
from tests.data.soundings.test_model_output import write_era5, write_rap_grib
from tests.data.tables import examples

SUBJECT = Subject("store", "storms", "model", "teaching", "")
PLAIN_SOUNDING = """pressure (hPa), height (m), temperature (C), dewpoint (C), direction, speed (kt)
970, 350, 25.5, 20.0, 180, 10
850, 1500, 17.0, 12.5, 225, 30
500, 5800, -12.0, -25.0, 240, 50
300, 9500, -40.0, -55.0, 250, 70
"""
STORM_EVENTS = (
    "BEGIN_YEARMONTH,BEGIN_DAY,BEGIN_TIME,END_YEARMONTH,END_DAY,END_TIME,EVENT_TYPE,CZ_TIMEZONE,"
    "TOR_F_SCALE,BEGIN_LAT,BEGIN_LON,END_LAT,END_LON\n"
    "201305,20,1356,201305,20,1435,Tornado,CST-6,EF5,35.28,-97.63,35.34,-97.40\n"
)


class Reader(NamedTuple):
    file: Path
    """The one to damage."""
    job: Callable[[], object]
    fuzzed: bool = True


def _text(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def _forecast(path, model=None):
    return core.predict(model or data.teaching_model(), data.open_storms(path))


def _stores(folder):
    storms = data.simulate_storms(3, seed=1)
    data.save_storms(storms, netcdf := folder / "storms.nc")
    data.save_storms(storms, zarr := folder / "storms.zarr")
    yield "NetCDF store", Reader(netcdf, lambda: _forecast(netcdf))
    for part in ("zarr.json", "vorticity/zarr.json", "vorticity/c/0/0/0/0", "storm/c/0"):
        yield f"Zarr store's {part}", Reader(zarr / part, lambda: _forecast(zarr))
    model = shutil.copytree(bundled.MODEL_FOLDER, folder / "model")
    for file in sorted(model.iterdir()):
        yield (
            f"model's {file.name}",
            Reader(file, lambda: core.saliency(core.load_model(model), one)),
        )
    one = storms.isel(storm=[0]).load()


def _wrapped(folder):
    import safetensors.torch

    spec, code = _text(folder / "own/mine.toml", own.SPEC), _text(folder / "own/net.py", own.CODE)
    exec(own.CODE, scope := {})
    safetensors.torch.save_model(scope["Net"](3), weights := folder / "own/weights.safetensors")
    for file in (spec, code, weights):
        yield f"wrapped model's {file.name}", Reader(file, lambda: core.load_model(spec))


def _checkpoint(folder):
    network = torch.nn.Linear(2, 1)
    best = torch.nn.Linear(2, 1).state_dict()
    run = Run("job", network, torch.optim.Adam(network.parameters()), best)
    network(torch.ones(2)).backward()
    run.optimiser.step()
    run.save(path := folder / "model.checkpoint")
    yield "checkpoint", Reader(path, lambda: run.resume(path))


def _tables(folder):
    tables = {
        "plain sounding": (PLAIN_SOUNDING, data.read_sounding),
        "SPC reports": (examples.SPC, data.read_reports),
        "Storm Events": (STORM_EVENTS, data.read_reports),
        "tracks": (examples.TRACKS + "A,2011-04-27 20:10,33.6,-87.4\n", read_tracks),
        "gauges": (examples.GAUGES, read_series),
        "positions": ("gauge,lat,lon\na,53.5,124\nb,52.8,126\n", read_positions),
    }
    for name, (text, read) in tables.items():
        path = _text(folder / f"{name}.csv", text)
        yield name, Reader(path, lambda read=read, path=path: read(path))


def _studies(folder):
    file = _text(folder / "grid/study.toml", examples.GRID)
    coords = {"time": pd.date_range("2000", periods=300), "lat": range(40, 51), "lon": range(-8, 4)}
    z = xr.DataArray(np.random.default_rng(0).normal(size=(300, 11, 12)), coords, name="z")
    z.to_netcdf(file.with_name("z.nc"), encoding={"z": {"zlib": True}})
    (1 + z).assign_attrs(units="mm").to_netcdf(file.with_name("rain.nc"), format="NETCDF3_64BIT")
    for each in (file, file.with_name("z.nc"), file.with_name("rain.nc")):
        yield f"study's {each.name}", Reader(each, lambda: data.read_study(file).task.weather.data)
    done = Path(shutil.copy(bundled.FOLDER / "river-linear.nc", folder / "study.nc"))
    yield "finished study", Reader(done, lambda: core.variant_masks(core.load_study(done)))


def _radar(folder):
    for name, write in (("CfRadial", helpers.write_cfradial), ("GridRad", helpers.write_gridrad)):
        path = write(folder / f"{name}.nc")
        yield name, Reader(path, lambda path=path: data.import_radar(path, motion="240/25"))
    write_era5(era5 := folder / "era5.nc", [0, 1])
    scan = {"time": [helpers.START], "latitude": 27.0, "longitude": -90.0}
    scans = pd.DataFrame(scan | {"motion_u": 0.0, "motion_v": 0.0})
    yield "model output", Reader(era5, lambda: open_environment([era5], None).soundings(scans))


def _lesson_views(lesson):
    return [lesson.view(step) for step in range(len(lesson.steps))]


def _classroom(folder):
    lesson = _text(folder / "lessons/1.toml", (lessons.FOLDER / "1-saliency.toml").read_text())
    yield (
        "lesson",
        Reader(lesson, lambda: _lesson_views(lessons.read_lessons(lesson.parent)["1"])),
    )
    reviews = Reviews(path := folder / "reviews.sqlite")
    reviews.save(reviews.create("deck", "me", True, SUBJECT, ["a"]), "a", "me", Entry(0.5))
    yield "reviews", Reader(path, lambda: (Reviews(path).decks(SUBJECT), Reviews(path).entries(1)))


def made_up(folder):
    parts = (_stores, _wrapped, _checkpoint, _tables, _studies, _radar, _classroom)
    return {name: reader for part in parts for name, reader in part(folder)}


def _forecast_by_keras(path):
    spec = (bundled.FOLDER / "ai2es.toml").read_text().replace("$SAMPLES/models/", "")
    model = core.load_model(_text(path.with_name("keras.toml"), spec))
    return core.predict(model, data.simulate_storms(1, seed=1))


def _grib(folder):
    def job():
        with open_model_output(path) as model:
            return dict(model.profiles(helpers.START, *np.array([[40], [-75], [0]]))).get(0)

    write_rap_grib(path := folder / "rap.grib2")
    return Reader(path, job, fuzzed=False)  # ecCodes aborts Python on some changed headers


def real(folder, samples):
    """The samples' formats, and the two that need an extra."""

    def volume(path):
        return data.import_radar(path, motion="240/25")

    jobs = {
        "storms/gg_example_file.nc": lambda path: data.open_storms(path).load(),
        "radar/KDMX20220305_232324.bin": volume,
        "radar/KTLX19990503_235621.gz": volume,
        "radar/40_20181220_060630.pvol.h5": volume,
        "models/initialrun_model2.h5": _forecast_by_keras,
    }
    jobs |= {f"soundings/{path.name}": data.read_sounding for path in samples.glob("soundings/*")}
    copies = {
        name: Path(shutil.copyfile(samples / name, folder / Path(name).name)) for name in jobs
    }
    found = {name: Reader(path, lambda n=name: jobs[n](copies[n])) for name, path in copies.items()}
    return found | {"GRIB": _grib(folder)}
