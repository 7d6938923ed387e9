"""Rebuilds the bundled files, in about seven minutes on two cores."""

import time

from hookecho import core
from hookecho.data import bundled

if __name__ == "__main__":
    start = time.perf_counter()
    model = core.train(
        bundled.teaching_storms(),
        bundled.TEACHING_RECIPE,
        name="teaching model",
        device="cpu",
        on_epoch=print,
    )
    print(f"Trained in {time.perf_counter() - start:.0f} s: {model.spec.scores}")
    model.save(bundled.MODEL_FOLDER, overwrite=True)
    forecasts = core.predict(model, bundled.default_archive())
    compact = forecasts.drop_vars(list(forecasts.coords)).astype("float32")
    core.save_result(compact, bundled.FORECASTS_FILE, overwrite=True)
