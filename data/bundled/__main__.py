"""`python -m hookecho.data.bundled [model] [shuffled] [studies] [leaks]` rebuilds these files."""

import sys
import time
from pathlib import Path

import numpy as np

from hookecho import core, data
from hookecho.core.support.files import writing
from hookecho.data import bundled
from hookecho.data.simulator.leaks import mark_place, marked

WORK = Path(".cache/studies")


def model() -> None:
    """Rebuild the teaching model and its forecasts, in about six minutes on two cores."""
    start = time.perf_counter()
    storms = bundled.teaching_storms()
    recipe = bundled.TEACHING_RECIPE
    trained = core.train(storms, recipe, name="teaching model", device="cpu", on_epoch=print)
    print(f"Trained in {time.perf_counter() - start:.0f} s: {trained.spec.scores}")
    trained.save(bundled.MODEL_FOLDER, overwrite=True)
    forecasts = core.predict(trained, bundled.default_archive())
    compact = forecasts.drop_vars(list(forecasts.coords)).astype("float32")
    core.save_result(compact, bundled.FORECASTS_FILE, overwrite=True)


def shuffled() -> None:
    """Rebuild the network of the data-randomisation check, in about a minute."""
    fitted = core.fit_shuffled(bundled.teaching_model(), bundled.teaching_storms())
    print(fitted.spec.training, fitted.spec.scores)
    fitted.save(bundled.SHUFFLED_FOLDER, overwrite=True)


def pack(name: str, scheduler: str | None = None) -> None:
    """Run one study, resumably, and keep its descriptions to within 1%."""
    study = core.run_study(data.read_study(name), WORK / name, scheduler)
    logs = np.log2(study["description"].clip(2.0**-60))
    steps = {"dtype": "int16", "scale_factor": 1 / 36, "_FillValue": -32768}
    encoding = {"log_description": steps | {"zlib": True, "complevel": 9}}
    with writing(bundled.FOLDER / f"{name}.nc", overwrite=True) as draft:
        packed = study.drop_vars("description").assign(log_description=logs)
        packed.to_netcdf(draft, engine="netcdf4", encoding=encoding)


def studies() -> None:
    """Rebuild the six studies, in about two hours on two cores."""
    for name in bundled.STUDIES:
        pack(name)


def leaks() -> None:
    """Rebuild the leaky network and the three studies of planted leaks, in about five minutes."""
    storms = bundled.leaky_training_storms()
    storms = marked(storms, mark_place(storms))
    trained = core.train(storms, bundled.LEAKY_RECIPE, name="leaky model", device="cpu")
    print(trained.spec.scores)
    trained.save(bundled.LEAKY_FOLDER, overwrite=True)
    for name in bundled.LEAKS:
        pack(name, "here")


if __name__ == "__main__":
    parts = {"model": model, "shuffled": shuffled, "studies": studies, "leaks": leaks}
    for part in sys.argv[1:] or parts:
        parts[part]()
