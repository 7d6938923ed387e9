import numpy as np
import pytest
from scipy.special import logit

from hookecho import core
from hookecho.core.weather.profile import without_sounding


@pytest.fixture(scope="module")
def storm(hits):
    return hits.isel(storm=[2])


def fall(model, storm, changed):
    before, after = (logit(core.predict(model, each).item()) for each in (storm, changed))
    return pytest.approx(before - after, abs=1e-3)


def emptied(model, storm, where):
    return storm.assign({name: storm[name].where(~where, 0) for name in model.spec.radar.names})


def test_by_field_it_is_the_fall_in_the_logit(model, storm):
    net = core.net_attribution(core.attribute(model, storm, "occlusion-field"))
    expected = fall(model, storm, storm.assign(vorticity=0 * storm.vorticity))
    assert net.by_field.sel(field="vorticity").item() == expected
    assert net.radar.sel(field="vorticity", height=3000).item() == expected
    (wind,) = (field for field in model.spec.sounding.fields if field.name == "v_wind")
    calm = storm.assign(v_wind=0 * storm.v_wind + wind.mean)
    assert net.sounding.sel(sounding_field="v_wind").item() == fall(model, storm, calm)
    assert net.separates == "field"
    assert net.by_height.isnull().all()


def test_by_height_it_is_the_fall_in_the_logit(model, storm):
    net = core.net_attribution(core.attribute(model, storm, "occlusion-height"))
    expected = fall(model, storm, emptied(model, storm, storm.height == 2000))
    assert net.by_height.sel(height=2000).item() == expected
    assert net.separates == "height"
    assert net.by_field.isnull().all()


def test_each_patch_counts_once_though_some_are_cut_short(model, storm):
    maps = core.attribute(model, storm, "occlusion-patch", patch=20)
    net = core.net_attribution(maps)
    np.testing.assert_allclose(net.radar, np.unique(maps.vorticity).sum(), rtol=1e-5)
    np.testing.assert_allclose(net.sounding, np.unique(maps.u_wind).sum(), rtol=1e-5)
    assert net.separates == ""


def test_the_net_saliency_is_the_response_to_raising_a_whole_layer(model, storm):
    net = core.net_attribution(core.saliency(model, storm))
    (field,) = (field for field in model.spec.radar.fields if field.name == "vorticity")
    # At other heights the signs may all but cancel, which leaves little beside the step's own error.
    height = abs(net.radar.sel(field="vorticity")).idxmax("height").item()
    raised = storm.assign(
        vorticity=storm.vorticity + 0.01 * field.deviation * (storm.height == height)
    )
    rise = np.diff([logit(core.predict(model, each).item()) for each in (storm, raised)]).item()
    assert net.radar.sel(field="vorticity", height=height).item() == pytest.approx(
        100 * rise, rel=0.1
    )
    np.testing.assert_allclose(net.by_field.sum(), net.by_height.sum())


def test_an_unused_sounding_has_no_net_and_storms_are_refused(model, storm):
    assert (
        core.net_attribution(core.saliency(model, without_sounding(storm))).sounding.isnull().all()
    )
    with pytest.raises(core.HookechoError, match="not an attribution"):
        core.net_attribution(storm)
