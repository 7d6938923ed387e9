import numpy as np
import pytest
import xarray as xr
import zarr

from hookecho import core, data


def test_scores_resume_and_are_reused_until_the_model_or_the_store_changes(
    small, quick_recipe, tmp_path
):
    model = core.train(small, quick_recipe.model_copy(update={"epochs": 1, "calibrate": False}))
    data.save_storms(small.isel(storm=slice(900)), store := tmp_path / "storms.zarr")

    def blocks_scored(model, stop_after=None):
        seen = []

        def progress(done, total):
            seen.append(done)
            if len(seen) == stop_after:
                raise KeyboardInterrupt

        storms = data.open_storms(store)
        found = core.score(model, storms, progress=progress)
        xr.testing.assert_allclose(found, core.predict(model, storms))
        return len(seen)

    with pytest.raises(KeyboardInterrupt):
        blocks_scored(model, stop_after=2)
    assert [blocks_scored(model), blocks_scored(model)] == [3, 0]
    assert (
        blocks_scored(model.revised(output=model.spec.output.model_copy(update={"intercept": 1.0})))
        == 5
    )
    zarr.open(store)["vorticity"][433] = np.float32(0.004)
    assert blocks_scored(model) == 5
