"""The Variants page: planted leaks, their truth, and the studies that are run on request."""

import html
import re
from urllib.parse import parse_qsl

import numpy as np
import pytest

from hookecho import core
from hookecho.dashboard.scenes.study_map import StudyMap
from hookecho.data.bundled import LEAKS, bundled_study
from hookecho.data.studies import read
from tests.pages.inline import open_tab, text


def test_it_opens_on_a_leak_that_is_caught_with_the_truth_one_toggle_away(library):
    tab = open_tab(library, page="variants")
    scene = tab.page.shown.scene
    masks = core.variant_masks(bundled_study("rain-leak"))
    np.testing.assert_array_equal(scene.importance.hatched, masks["flagged"].any("kind"))
    assert not scene.truth
    assert not tab.state.masks  # The other pages stay unhatched.

    tab.click(tab.page.truth, "truth")
    assert "The leak, 100% flagged" in text(tab.page.truth)
    outline = tab.page.shown.scene.truth["leak"]
    assert (*np.nanmin(outline, axis=0), *np.nanmax(outline, axis=0)) == (8, 10, 12, 14)
    for place in "12":
        tab.click(tab.page.toggles, place)
    assert f"leak, {masks['leak_flagged'].sel(kind='sampling').item():.0%}" in text(tab.page.truth)
    tab.click(tab.page.toggles, "0")
    for each in (tab, open_tab(library, **tab.link)):
        assert each.page.shown.scene.importance.hatched is None
        assert "The leak, 0% flagged" in text(each.page.truth)


@pytest.mark.parametrize("name", LEAKS)
def test_each_bundled_leak_is_caught_and_its_causes_are_spared(name):
    masks = core.variant_masks(bundled_study(name))
    flagged = masks["description"] * masks["flagged"].any("kind")
    leak, cause = (
        flagged.where(masks[part]).sum() / masks["description"].where(masks[part]).sum()
        for part in ("leak", "cause")
    )
    assert leak >= 0.9
    assert cause <= 0.1


def test_the_planted_tornado_study_leads_to_its_storms(library):
    tab = open_tab(library, page="variants", study="tornado-leak")
    assert tab.page.shown.scene.importance.label == "spectrum width, 10 km"
    link = html.unescape(re.search(r'href="\?(.*?)"', tab.page.truth.html)[1])
    tab.navigator.go(dict(parse_qsl(link)))
    result = tab.settle().page.shown.result
    assert not tab.tab.message
    marked = result.masks["leak"].sel(field="spectrum_width")
    assert result.sheet.flagged.sel(field="spectrum_width").where(marked, True).all()
    assert result.case.storm["spectrum_width"].where(marked).min() >= 6
    tab.navigator.teach("5-artefact", 2)
    assert tab.settle().state.masks == ("location",)
    assert (tab.navigator.model, tab.tab.message) == ("leaky model", "")


def test_a_real_study_is_fetched_and_run_on_request(library, real, monkeypatch):
    real("rain/NCEP_TP.nc")
    fetched = []
    monkeypatch.setattr(read, "fetch_sample", fetched.append)
    monkeypatch.setattr("hookecho.dashboard.pages.variants.carried_out", first_two)
    tab = open_tab(library, page="variants")
    assert not fetched
    tab.page.run("Real: rain over Iberia")
    tab.settle()
    assert len(fetched) == 4
    assert "Data: NCEP/NCAR reanalysis" in text(tab.page.about)
    assert len(tab.page.shown.scene.map.outlines)
    assert not tab.page.truth.html


def first_two(study, indices, scheduler):
    return ((index, study.carry_out(index)) for index in indices[:2])


def test_a_study_that_cant_be_fetched_says_so(library, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOKECHO_DATA_DIR", str(tmp_path))
    tab = open_tab(library, page="variants")
    tab.page.run("Real: the Amur, from your copy")
    words = text(tab.settle().page.cover)
    assert "put your own copy there" in words
    assert str(tmp_path) not in words


@pytest.mark.parametrize("dropped", [[], ["east", "north"]])
def test_a_rivers_map_joins_each_gauge_to_its_downstream_neighbour(dropped):
    study = bundled_study("river-leak").drop_vars(dropped)
    original = core.variant_masks(study)["description"]
    place = StudyMap(study, original)
    where = np.array([each[:2] for each in place.places])
    assert len(np.unique(where, axis=0)) == len(where)
    linked = original["downstream"].values >= 0
    x, y = ((where + where[original["downstream"].values])[linked] / 2).T
    assert (place.points[place.y.searchsorted(y), place.x.searchsorted(x)] >= 0).all()
    assert (place.points >= 0).mean() < 0.35
