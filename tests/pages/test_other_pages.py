import re

import pytest
import xarray as xr
from playwright.sync_api import expect

from hookecho import core, dashboard, data
from hookecho.data import bundled
from tests.browser import serving

ANY_PAGE = "nav"


def export(tab, kind, folder):
    tab.page.locator("nav").get_by_role("button", name="Export").click()
    with tab.page.expect_download() as download:
        tab.page.get_by_role("button", name=kind).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    tab.press("Escape")
    expect(tab.page.locator(".MuiDialog-root")).to_be_hidden()
    return path


def test_skill_leads_to_its_storms_and_neurons_to_theirs(visit, server, archive, tmp_path):
    tab = visit(f"{server.url}?page=skill&cutoff=0.5", ready=ANY_PAGE)
    misses = int(((bundled.archive_forecasts() < 0.5) & (archive.label == 1).values).sum())
    expect(tab["misses"]).to_have_text(f"{misses} misses")
    assert export(tab, "PDF", tmp_path).read_bytes().startswith(b"%PDF")
    tab["misses"].click()
    tab.sees(f"of {misses}")

    tab.open("Neurons")
    expect(tab["neuron"]).to_be_visible()
    tab.page.get_by_role("button", name="See its own saliency").click()
    tab.sees("Top storms of neuron")
    tab.sees(re.compile(r"neuron \d+ of radar 3"))
    assert "neuron" not in xr.load_dataset(export(tab, "NetCDF", tmp_path)).data_vars


def test_composites_and_their_sanity_check(visit, server, tmp_path):
    tab = visit(
        f"{server.url}?page=composites&first=listed&search=99-001&compare=sanity", ready=ANY_PAGE
    )
    tab.sees("differs significantly from that of an untrained edge detector")
    expect(tab["deletion"]).to_contain_text("At random")
    assert "attribution_vorticity" in xr.load_dataset(export(tab, "NetCDF", tmp_path))
    tab.choose("Show", "Two sets")
    tab.sees("Worst misses: 100 storms")
    assert export(tab, "PNG", tmp_path).stat().st_size > 100_000


def test_masks_toggle_and_a_study_runs_from_the_page(visit, server):
    tab = visit(f"{server.url}?page=variants&study=rain-logistic", ready='[data-test="members"]')
    share = (
        core.variant_masks(bundled.bundled_study("rain-logistic")).share.sel(kind="location").item()
    )
    expect(tab["location share"]).to_contain_text(f"{share:.1%}")
    assert tab.data("importance hatch", "d.x.length") == 0
    tab.page.get_by_role("button", name="location").locator("visible=true").click()
    tab.wait("importance hatch", "d.x.length > 100")
    tab.wait(
        "importance",
        "d.verdict[0].some(v => d.verdicts[0][v].startsWith('Flagged by location: N'))",
    )
    tab.page.mouse.move(*tab.point("panel importance", 0.5, 0.5))
    expect(tab.page.locator(".bk-tooltip-content:visible")).to_contain_text(
        re.compile("lagged.*distance")
    )
    tab.choose("A small study", "River, linear")
    tab.page.get_by_role("button", name="Run").click()
    expect(tab["members"]).to_contain_text("2 downstream")
    tab.open("Storms")
    tab.wait("radar", "Object.keys(d).some(k => k.startsWith('over_x') && d[k][0].length)")


def test_another_model_on_a_real_storm_a_sample_and_a_dropped_file(visit, real, tmp_path):
    storm = real("storms/lagerquist_storm_example.nc")
    data.save_storms(data.open_storms(storm).assign_coords(storm=["my own"]), tmp_path / "mine.nc")
    real("radar/KTLX19990503_235621.gz")
    with serving(storm, "--model", "ai2es", "--model", "teaching") as server:
        tab = visit(f"{server.url}?rival=teaching model&masks=size")
        expect(tab["probability"]).to_have_text("71.6%")
        expect(tab["rival"]).to_have_text(re.compile(r"\d%"))
        tab.sees("hookecho variants tornado --storms")
        tab.open("Skill")
        tab.sees("can't be measured")
        tab.open("Optimise")
        tab.sees(re.compile(r"\bdone\b"))

        tab.press("o")
        tab.page.locator(".MuiDialog-root input[type=file]").set_input_files(tmp_path / "mine.nc")
        expect(tab["storm"]).to_have_text("my own")
        tab.page.wait_for_url(re.compile("store=mine"))
        other = visit(tab.page.url)
        expect(other.page.get_by_role("alert")).to_contain_text("couldn't restore store=mine.nc")
        other.press("o")
        other.page.get_by_role("button", name="Oklahoma, 3 May 1999").click()
        other.sees("1999-05-03 23:")
        other.wait("map", "d.x.length > 3")


@pytest.fixture
def inline(hits):
    app = dashboard.app(hits)
    yield app
    app.stop()


def test_a_notebook_shows_the_dashboard(visit, inline, hits):
    assert f'<iframe src="{inline.url}"' in inline._repr_mimebundle_()["text/html"]
    expect(visit(inline.url)["storm"]).to_have_text(hits.storm[0].item())
