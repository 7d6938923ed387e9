"""Storm-like optimisation, what if and permutation importance, on their pages."""

import numpy as np
import pytest

from hookecho import core
from hookecho.core.dataset.cases import sample_rows
from hookecho.dashboard.scenes.words import percent
from tests import any_fields
from tests.pages.inline import library_of, marked, open_tab, text
from tests.pages.test_exports import check, exported  # noqa: F401 (a fixture)


@pytest.fixture(scope="module")
def enough(archive):
    return archive.isel(storm=sample_rows(archive, 100)).load()


@pytest.fixture(scope="module")
def stocked(enough, model):
    return library_of(enough, model)


def labels(tab):
    return [row[0].label for row in tab.page.shown.scene.blocks[0].panels.rows]


def test_optimise_opens_storm_like_and_its_holds_and_slider_are_in_the_link(stocked, model):
    tab = open_tab(stocked, page="optimise")
    assert labels(tab) == ["Original, 2 km", "Optimised", "Nearest actual", "Difference"]
    assert tab.page.shown.result.nearest["storm"].item() in text(tab.page.likeness)
    assert "MLCAPE" in text(tab.page.terms)
    tab.click(tab.page.holds.view, "hold 2").click(tab.page.holds.view, "hold_heights 0")
    whole = tab.netcdf()
    assert (whole.hold, whole.like, whole.optimised) == ("vorticity", "storms", 1)
    assert not whole.difference_vorticity.any()
    assert not whole.difference_reflectivity.sel(height=1000).any()

    half = open_tab(stocked, **tab.set(share=0.5).link).netcdf()
    np.testing.assert_allclose(half.difference_u_wind, whole.difference_u_wind / 2, atol=1e-4)
    assert percent(core.predict(model, half).item()) in text(tab.page.headline)


def test_a_link_with_the_papers_lambdas_is_still_plain(stocked):
    tab = open_tab(stocked, page="optimise", l2="30", steps="10")
    assert (tab.state.like, "like" in tab.netcdf().attrs) == ("none", False)
    dials = tab.page.lambdas.dials
    dials.preset = "storm-like"
    assert tab.state.optimiser.l2 == 1
    dials.l2 = 10.0
    again = open_tab(stocked, **tab.settle().link)
    assert (again.state.like, again.netcdf().l2) == ("own", 10)
    dials.preset = "as-published"
    assert (tab.state.like, tab.state.optimiser.roughness) == ("none", 0)


def test_a_lone_storm_borrows_from_another_store_and_says_which(hits, enough, model):
    stores = {"lone": hits.isel(storm=[0]), "images": any_fields.image_storms(), "many": enough}
    tab = open_tab(library_of(stores, model), page="optimise")
    assert tab.state.param.like.objects == ["store:many", "none"]
    assert "“many”, which are simulated" in text(tab.page.likeness)


def test_the_dials_change_the_forecast_and_the_export(library, model, exported):  # noqa: F811
    tab = open_tab(library, page="what-if")
    before = float(marked(tab.page.terms, "low_level_rotation"))
    storm = tab.page.shown.result.storm
    tab.set(rotation=0.5, moisture=-2.0)
    expected = core.predict(model, core.turn_dials(storm, rotation=0.5, moisture=-2)).item()
    assert percent(expected) in text(tab.page.headline)
    assert float(marked(tab.page.terms, "low_level_rotation")) < 0.7 * before
    tab = open_tab(library, **tab.link, beside="worst-misses")
    saved = tab.netcdf()
    assert (saved.what_if_rotation, saved.set_probability.shape[1:]) == (0.5, (4, 9))
    check(tab, exported(tab))


def test_other_fields_get_storm_like_changes_and_importance_but_no_dials(exported):  # noqa: F811
    tab = open_tab(library_of(any_fields.image_storms(), any_fields.image_model()), page="optimise")
    assert "Nearest actual" in labels(tab)
    assert "Greatest Liquid water" in text(tab.page.terms)
    assert "No rotation dial: the storms have no vorticity" in text(
        tab.set(page="what-if").page.cover
    )
    tab.set(page="skill", shuffle="field")
    assert tab.state.param.shuffle.objects == ["none", "field"]
    assert tab.netcdf().sortby("rank").predictor[0] == "vil"
    check(tab, exported(tab))
    assert "misses" in tab.set(shuffle="none").page.table.html
