import io
import re

import numpy as np
import psutil
import pytest
import xarray as xr
from matplotlib.image import imread
from playwright.sync_api import expect

from hookecho import core, data
from hookecho.dashboard.pages import PAGES
from hookecho.dashboard.widgets.live import percent
from tests.browser import serving


def test_browsing_cases_heights_and_panels(visit, server, cases, model):
    first, second = cases("best-hits", [0, 1]).storm.values
    tab, other = visit(server.url), visit(server.url)
    expect(tab["storm"]).to_have_text(first)
    tab.sees("Teaching model")
    expect(tab["MLCAPE"]).to_have_text(re.compile(r"\d"))
    assert tab.data("radar", "[0, 1, 2].map(r => d[`label_${r}_0`][0])") == [
        "10 km",
        "6 km",
        "2 km",
    ]

    tab.press("ArrowRight", "ArrowUp")
    expect(tab["storm"]).to_have_text(second)
    tab.wait("radar", "d.label_2_0[0] == '3 km'")
    storm = cases("best-hits", [1])
    expect(tab["probability"]).to_have_text(percent(core.predict(model, storm).item()))
    shown = tab.data("radar", "[[...d.value_2_2[0]], [...d.saliency_2_2[0]]]")
    expected = [1000 * storm.vorticity, core.saliency(model, storm).vorticity]
    for found, field in zip(shown, expected, strict=True):
        np.testing.assert_allclose(found, field.sel(height=3000).values.ravel(), atol=1e-4)
    expect(other["storm"]).to_have_text(first)

    tab.page.mouse.click(*tab.point("panel_1_2", 0.5, 0.27))
    tab.sees("Vorticity along the motion, y = 11.2 km")
    tab.page.locator('[data-pick="panel 1 0"]').click()
    tab.wait("radar", "d.label_2_0[0] == '1 km'")
    tab.sees("Spectrum width along the motion")
    tab.page.mouse.move(*tab.point("panel_2_0", 0.5, 0.5))
    expect(tab.page.locator(".bk-tooltip-content:visible")).to_contain_text(
        re.compile("dBZ.*saliency", re.S)
    )
    before = tab.page.evaluate("Bokeh.documents[0].get_model_by_name('panel_0_3').x_range.end")
    tab.page.mouse.wheel(0, -400)
    tab.page.wait_for_function(
        f"Bokeh.documents[0].get_model_by_name('panel_0_3').x_range.end < {before}"
    )
    tab.press("4")
    tab.wait("radar", "!d.value_0_3")

    tab.choose("Cases", "Worst misses")
    expect(tab["storm"]).to_have_text(cases("worst-misses", [0]).storm.item())
    tab.choose("Cases", "All storms")
    tab.page.get_by_label("Search").fill("00042-2")
    expect(tab["storm"]).to_have_text("sim1999-00042-2")
    tab.page.get_by_label("Search").fill("(no such")
    tab.sees("No storm matches")


@pytest.mark.parametrize(("size", "theme"), [((1366, 768), "default"), ((1920, 1080), "dark")])
def test_every_page_fits_the_window(visit, server, size, theme):
    tab = visit(f"{server.url}?theme={theme}", size)
    for title in [page.title for page in PAGES.values()]:
        tab.open(title)
        tab.page.wait_for_function(
            """() => {
                const plots = [...Bokeh.index.query(v => v.frame && v.el.offsetWidth)]
                const boxes = plots.map(v => v.el.getBoundingClientRect())
                return boxes.length && boxes.every(b => b.width > 40 && b.height > 40
                    && b.right <= innerWidth && b.bottom <= innerHeight)
            }"""
        )
    brightness = imread(io.BytesIO(tab.page.screenshot()))[-3, 3, :3].mean()
    assert (brightness < 0.2) == (theme == "dark")


def test_the_server_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def test_optimising_live_beside_another_browser(visit, server, tmp_path):
    tab, other = visit(server.url), visit(server.url)
    tab.open("Optimise")
    tab.sees(re.compile(r"\bdone\b"))
    expect(tab["violations"]).to_have_text("0")
    tab.page.get_by_role("button", name="Pin").click()
    tab.sees("Pinned:")
    with tab.page.expect_download() as download:
        tab.page.get_by_role("button", name="Download").click()
    download.value.save_as(tmp_path / "run.nc")
    assert xr.load_dataset(tmp_path / "run.nc").probability.item() < 0.1

    sliders = tab.page.get_by_role("slider").locator("visible=true")
    sliders.nth(4).press("End")
    tab.sees("of 2000")
    shown = other["storm"].inner_text()
    other.press("ArrowRight")
    expect(other["storm"]).not_to_have_text(shown)
    tab.sees("of 2000")  # still running
    sliders.nth(4).press("Home")
    tab.wait("curves", "d.step.length == 11")
    tab.page.wait_for_timeout(500)
    assert tab.data("curves", "d.step.length") == 11  # the long run is not heard from again
    tab.choose("Preset", "unconstrained")
    expect(tab["violations"]).not_to_have_text("0")


def test_a_real_storm_with_its_sounding_and_without(visit, real, model, tmp_path):
    path, okc = real("storms/lagerquist_storm_example.nc"), real("soundings/99050323f0.okc")
    storm = data.open_storms(path)
    with serving(path, "--sounding", okc) as server:
        tab = visit(server.url)
        forecast = core.predict(model, core.with_sounding(storm, data.read_sounding(okc))).item()
        expect(tab["probability"]).to_have_text(percent(forecast))
        tab.sees("not a forecast")
        expect(tab["source"]).to_contain_text("99050323f0.okc (OKC 1999-05-03 23:00Z)")
        expect(tab["MLCAPE"]).to_have_text("3,975")
        assert tab.data("radar", "d.up_x_2_2[0].length") > 10
        assert tab.data("sounding saliency", "d.saliency.length") == 245

        # On the screen the core is above the centre at the left, and the inflow below it is clear.
        pixels = imread(io.BytesIO(tab.page.screenshot(clip=tab.box("panel_2_0"))))[..., :3]
        upper, lower = (
            pixels[int(len(pixels) * down), int(len(pixels) * 0.3)] for down in (0.41, 0.75)
        )
        assert upper[0] > 0.7 > 0.2 > upper[2]
        assert lower.min() > 0.8

        tab.open("Optimise")
        tab.sees(re.compile(r"\bdone\b"))
        assert tab.data("curves", "d.probability.at(-1)") < min(0.1, forecast)

        tab.open("Storms")
        tab.page.get_by_role("button", name="Radar only").click()
        expect(tab["probability"]).to_have_text(percent(core.predict(model, storm).item()))
        tab.sees("radar-only forecast")
        upload = tab.page.locator("input[type=file]").last
        upload.set_input_files(real("soundings/san-op40-1.txt"))
        expect(tab["source"]).to_contain_text("SAN 2023-02-15")
        expect(tab["MLCAPE"]).to_have_text("0")
        upload.set_input_files({"name": "<b>x.txt", "mimeType": "text/plain", "buffer": b"hello"})
        expect(tab.page.get_by_role("alert")).to_contain_text("<b>x.txt: is not a sounding")
        windless = b"p hPa,T C,Td C\n950,25,20\n850,17,12\n700,7,-5\n500,-12,-25\n300,-40,-50"
        upload.set_input_files({"name": "calm.csv", "mimeType": "text/csv", "buffer": windless})
        tab.sees("has no wind")
        expect(tab["STP"]).to_have_text("–")
        expect(tab["LCL"]).to_have_text(re.compile(r"\d"))
