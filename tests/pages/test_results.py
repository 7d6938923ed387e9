"""A page shows the answer to its controls, or says why not, and never the answer before."""

import numpy as np
import pytest

from hookecho import core
from hookecho.core.explain.optimize.settings import Settings
from hookecho.dashboard.scenes.words import percent
from hookecho.dashboard.state.workspace import RADAR_ONLY
from tests.any_fields import five_field_model, five_field_storms
from tests.pages.inline import InlineTab, library_of, marked, open_tab, text


def titles(tab):
    return [block.title for block in tab.page.shown.scene.blocks]


def test_an_optimisation_exports_both_runs_and_never_an_unfinished_one(library):
    tab = open_tab(library, page="optimise", steps="10", l2="1000")
    tab.page.toggle_pin()
    unfinished = []

    def try_to_export():
        if tab.page.shown and not tab.page.shown.is_final:
            tab.exports.save("nc")
            unfinished.append(tab.tab.message)

    tab.scheduler.after_each_paint = try_to_export
    tab.set(optimiser=tab.state.optimiser.model_copy(update={"l2": 0.1}))
    assert set(unfinished) == {"There is nothing to export until this page has a finished result."}
    assert not tab.files

    exported = tab.netcdf()
    assert (exported.attrs["l2"], exported.attrs["pinned_l2"]) == (0.1, 1000)
    assert exported.probability_history.size == exported.pinned_probability_history.size == 11
    assert exported.probability.item() < exported.pinned_probability.item()
    difference = exported.vorticity - exported.original_vorticity
    np.testing.assert_allclose(exported.difference_vorticity, difference, atol=1e-9)
    assert np.abs(exported.pinned_difference_vorticity).max() > 0


def test_composites_are_of_the_forecast_even_after_aiming_at_a_neuron(library):
    plain = open_tab(library, page="composites").netcdf()
    tab = open_tab(library, page="neurons")
    tab.click(tab.page.actions, "saliency")
    assert "neuron" in text(tab.page.headline)
    aimed = tab.set(page="composites").netcdf()
    np.testing.assert_array_equal(aimed.attribution_vorticity, plain.attribution_vorticity)


def test_optimising_toward_a_neuron_changes_something_and_can_be_left(library):
    tab = open_tab(library, page="neurons", steps="25")
    tab.click(tab.page.actions, "storms").set(page="neurons")
    tab.click(tab.page.actions, "optimise")
    history = tab.page.shown.result.result.probability_history.values[0]
    assert history[0] < 0.5
    assert history[-1] > history[0] + 0.1
    tab.click(tab.page.headline, "forecast")
    assert (tab.state.aim, tab.state.optimiser.target) == (None, 0)


def test_a_composite_keeps_up_with_a_store_that_is_being_scored(monkeypatch):
    monkeypatch.setattr("hookecho.dashboard.state.workspace._BLOCKS_AT_FIRST", 1)
    storms = five_field_storms(seed=6)
    tab = InlineTab(library_of(storms, five_field_model()), {"page": "composites"})
    tab.state.second = "best-nulls"
    early = dict(tab.state.sets)["best-nulls"]
    tab.settle(3)
    forecasts = core.predict(five_field_model(), storms)
    wanted = tuple(core.case_set(storms, forecasts, "best-nulls").tolist())
    assert dict(tab.page.shown.request.sets)["best-nulls"] == wanted != early


def test_a_composite_follows_a_links_filters_and_radar_only(library, few, model):
    name = few.storm.values[3]
    link = {"page": "composites", "first": "listed", "cases": "all", "search": name}
    tab = open_tab(library, **link)
    storm = few.sel(storm=[name])
    assert titles(tab)[0].endswith(f"1 storm, mean {percent(core.predict(model, storm).item())}")
    alone = core.predict(model, storm.drop_dims("level")).item()
    assert titles(tab.set(environment=RADAR_ONLY))[0].endswith(percent(alone))


def test_an_empty_set_shows_its_reason_in_place_of_the_last_result(library):
    tab = open_tab(library, page="composites", first="listed")
    assert tab.page.shown
    tab.set(search="no such storm")
    assert "The current list has no storm in it" in text(tab.page.cover)
    assert tab.export("png") is None
    assert not text(tab.set(search="").page.cover)


def test_a_refused_storm_shows_its_reason_in_place_of_the_last_result(few, model):
    storms = few.copy(deep=True)
    for name in ("reflectivity", "spectrum_width", "vorticity", "divergence"):
        storms[name][0] = np.nan
    tab = open_tab(library_of(storms, model), page="optimise", steps="10")
    assert "done" in text(tab.page.headline)
    assert "observed" in text(tab.set(storm=0).page.cover)
    assert tab.export("nc") is None


def test_a_set_optimised_has_two_different_columns_even_without_constraints(library):
    tab = open_tab(library, cases="picked", picked="Two|0,1")
    unconstrained = Settings(steps=10, **core.PRESETS["unconstrained"])
    tab.set(page="composites", compare="optimised", first="listed", optimiser=unconstrained)
    _, free, held = tab.page.shown.result.sheets
    assert np.abs(free.storm.reflectivity.values - held.storm.reflectivity.values).max() > 0.01


def test_a_sanity_check_gives_its_verdict_and_the_deletion_curves(library, few):
    tab = open_tab(
        library,
        page="composites",
        compare="sanity",
        first="listed",
        search=few.storm.values[0],
        cases="all",
    )
    exported = tab.netcdf()
    assert exported.attrs["outcome"] == "inconclusive"
    assert exported.attrs["verdict"] in text(tab.page.words)
    assert "At random" in " ".join(each.label for each in tab.page.shown.scene.charts[-1].series)


def test_skill_leads_to_its_storms_and_the_link_keeps_that_list(library, few, model):
    tab = open_tab(library, page="skill", cutoff="0.5")
    misses = few.storm.values[(core.predict(model, few) < 0.5) & (few.label == 1)]
    assert marked(tab.page.table, "misses") == str(len(misses))
    tab.click(tab.page.table, "misses")
    for each in (tab, open_tab(library, **tab.link)):
        assert set(few.storm.values[each.state.listed]) == set(misses)


def test_a_study_goes_on_under_its_own_name_while_its_page_is_left(library):
    tab = open_tab(library, page="variants", study="rain-logistic")
    page = tab.page
    page.run("River, linear")
    tab.set(page="storms").set(page="variants")
    assert page.menu.value == tab.state.study
    assert page.menu.labels[page.menu.values.index(page.menu.value)] == "River, linear (your run)"
    assert "River" in text(page.about)
    assert "trained so far" not in text(page.about)
    assert "2 downstream" in text(page.members)


def test_a_late_echo_of_a_slider_does_not_undo_quick_keys(library):
    tab = open_tab(library, page="variants", study="river-linear")
    tab.press(*["ArrowLeft"] * 4)
    # A busy browser reports the first of the four values, as Panel passes it on.
    tab.page.threshold._process_events({"value": 0.45})
    tab.settle()
    assert tab.page.threshold.value == tab.page.shown.look.masking.threshold == pytest.approx(0.3)
