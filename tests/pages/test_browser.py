"""Journeys through the real server in Chromium. What needs no browser is in the other files."""

import io
import re

import numpy as np
import psutil
import pytest
import requests
import xarray as xr
from matplotlib.image import imread
from playwright.sync_api import expect

from hookecho import core, data
from hookecho.dashboard.scenes.words import percent
from tests.browser import serving

TITLES = ("Storms", "Optimise", "Composites", "Neurons", "Variants", "Skill", "Review")


def test_browsing_with_keys_and_mouse_beside_another_browser(visit, server, cases, model, real):
    first, second = cases("best-hits", [0, 1]).storm.values
    tab = visit(server.url, ready=None)
    tab["probability"].wait_for()
    tab.press("l")  # The page is still loading.
    tab.sees("Reading a saliency map")
    tab.press("Escape")
    expect(tab.page.locator(".MuiDialog-root")).to_be_hidden()
    other = visit(server.url)
    tab.sees("Teaching model")
    expect(tab["MLCAPE"]).to_have_text(re.compile(r"\d"))

    tab.press("ArrowRight", "ArrowUp")
    expect(tab["storm"]).to_have_text(second)
    tab.wait("radar words", "d.text.includes('3 km')")
    storm = cases("best-hits", [1])
    expect(tab["probability"]).to_have_text(percent(core.predict(model, storm).item()))
    expect(other["storm"]).to_have_text(first)

    # The readout, the colour on the screen and the store agree on a cell of the bottom left panel.
    dbz = storm.reflectivity.sel(height=3000)[0].values
    row, column = np.unravel_index(dbz.argmax(), dbz.shape)
    x, y = tab.point("radar", (column + 0.5) / 131, 1 - (row + 0.5) / 98)
    red, green, blue = imread(io.BytesIO(tab.page.screenshot()))[int(y), int(x), :3]
    assert dbz.max() > 50
    assert red > 0.7 > 0.2 > max(green, blue)
    tab.page.mouse.move(x, y)
    readout = tab.page.locator(".bk-tooltip-content:visible")
    expect(readout).to_contain_text(re.compile(rf"{dbz.max():.4g} dBZ.*attribution", re.S))

    tab.page.mouse.click(*tab.point("radar", 0.62, 1 - (33 + 23.5) / 98))
    tab.sees("Vorticity along the motion, y = 11.2 km")
    tab.page.mouse.wheel(0, -400)
    tab.wait("radar words", "d.text[0] == '5 km'")
    tab.choose("Cases", "Worst misses")
    expect(tab["storm"]).to_have_text(cases("worst-misses", [0]).storm.item())
    tab.choose("Cases", "All storms")
    tab.page.get_by_label("Search").fill("00042-2")
    expect(tab["storm"]).to_have_text("sim1999-00042-2")

    sounding = real("soundings/99050323f0.okc")
    tab.page.locator("input[type=file]").set_input_files(sounding)
    expect(tab["MLCAPE"]).to_have_text("3,975")
    placed = core.with_sounding(
        data.default_archive().sel(storm=["sim1999-00042-2"]), data.read_sounding(sounding)
    )
    expect(tab["probability"]).to_have_text(percent(core.predict(model, placed).item()))


def test_every_page_fits_every_window_and_the_browsers_buttons_work(visit, server):
    tab = visit(f"{server.url}?theme=dark&steps=10&first=listed&second=listed&search=99-05214")
    fits = """() => {
        const shown = v => v.frame && v.el.checkVisibility({visibilityProperty: true}) && v.el.offsetWidth
        const boxes = [...Bokeh.index.query(shown)].map(v => v.el.getBoundingClientRect())
        return boxes.length && boxes.every(b => b.width > 40 && b.height > 40
            && b.right <= innerWidth && b.bottom <= innerHeight)
    }"""
    for title in TITLES:
        tab.open(title)
        tab.page.wait_for_url(
            re.compile("^(?!.*page=)" if title == "Storms" else f"page={title.lower()}")
        )
        expect(tab.page.locator('[data-test="cover"]:visible')).to_have_count(0)
        for width, height in ((1920, 1080), (1366, 768)):
            tab.page.set_viewport_size({"width": width, "height": height})
            tab.page.wait_for_function(fits)

    tab.page.go_back()
    tab.sees("correct nulls")
    tab.page.wait_for_url(re.compile("page=skill.*theme=dark"))
    tab.page.reload()
    tab.sees("correct nulls")
    assert imread(io.BytesIO(tab.page.screenshot()))[-3, 3, :3].mean() < 0.2

    def panels_are_wide():
        tab.page.wait_for_function(fits)
        tab.page.wait_for_timeout(300)
        return tab.box("radar")["width"] / 4 > 110

    tab.open("Storms")
    for width in (768, 1024):
        tab.page.set_viewport_size({"width": width, "height": 768})
        tab.sees("Summed attribution")
        assert panels_are_wide()
    tab.press("p", "l")
    tab.button("Reading a saliency map").click()
    expect(tab["lesson"]).to_have_css("font-size", re.compile(r"^18\."))
    assert panels_are_wide()


def test_optimising_live_in_a_lesson_while_another_browser_steps(visit, server, tmp_path):
    tab = visit(f"{server.url}?page=optimise&lesson=3-lambdas&physical=0&steps=25")
    other = visit(server.url)
    tab.sees(re.compile(r"\bdone\b"))
    tab.button("Pin").click()
    tab.sees("Pinned:")
    for _ in range(2):  # The same file may be asked for again.
        with tab.page.expect_download() as download:
            tab.button("Download").click()
    download.value.save_as(tmp_path / "run.nc")
    assert xr.load_dataset(tmp_path / "run.nc").probability_history.size == 26

    steps = tab.page.locator(
        ".bk-panel-models-esm-ReactComponent", has_text="Steps"
    ).last.get_by_role("slider")
    steps.press("End")
    tab.sees("of 2000")
    shown = other["storm"].inner_text()
    other.press("ArrowRight")
    expect(other["storm"]).not_to_have_text(shown)
    tab.sees("of 2000")
    steps.press("PageDown")
    expect(tab["lesson"]).to_contain_text("2 of")


def test_a_shared_review_with_a_leader_a_guest_and_a_dropped_connection(visit, tmp_path):
    with serving("--share", "--host", "127.0.0.1", "--reviews", tmp_path / "r.sqlite") as server:
        password, leaders = (server.stdout.readline().split()[-1] for _ in range(2))
        assert "login" in requests.get(server.url, allow_redirects=False).headers["Location"]
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        upgrade |= {"Sec-WebSocket-Key": "a" * 22 + "==", "Sec-WebSocket-Protocol": "bokeh, e30"}
        refused = requests.get(f"{server.url}ws", headers=upgrade, allow_redirects=False)
        assert refused.status_code in (302, 403)

        leader = visit(f"{server.url}?page=review", ready="form")
        for attempt, then in ((password, "isn't the password"), (leaders, "press Create")):
            leader.page.get_by_label("Password").fill(attempt)
            leader.button("Open as the leader").click()
            leader.sees(then)
        leader.page.get_by_label("Your name").fill("Lee")
        leader.page.get_by_label("Name of a new deck").fill("Friday")
        leader.choose("Cases from", "Best hits")
        leader.button("Create").dblclick()
        expect(leader["card"]).to_contain_text("Case 1 of 12")
        expect(leader.page.get_by_role("combobox", name="Deck")).to_have_text("Friday")
        expect(leader.page.get_by_role("alert")).to_have_count(0)
        leader.button("Present").click()
        leader.sees("Presenting: stop")

        received = []
        tab = visit(f"{server.url}?page=review", ready="form", spy=received)
        tab.page.get_by_label("Password").fill(password)
        tab.press("Enter")
        tab.sees("Following the presenter")
        expect(tab.button("Create")).to_have_count(0)
        name, forecast, notes = map(
            tab.page.get_by_label, ("Your name", "Your probability", "Notes")
        )
        name.fill("Bo")
        tab.press("Escape", "f")
        expect(forecast).to_be_focused()
        tab.press("7")
        tab.sees("Follow the presenter")
        leader.page.get_by_label("Next case").click()
        leader.page.wait_for_url(re.compile("card=1"))
        assert not re.search(r"ornado followed|true chance|sim1999", "".join(received))
        tab.press("5", "Enter")
        tab.sees("Tornado followed")
        assert "Tornado followed" in "".join(received)
        expect(tab["card"]).to_contain_text("Case 1 of 12")
        expect(leader["scoreboard"]).to_contain_text(re.compile(r"Bo\s*1\s*0\.06[23]"))

        tab.page.mouse.move(*tab.point("radar", 0.05, 0.9))
        tab.page.mouse.down()
        for corner in ((0.2, 0.9), (0.2, 0.75), (0.05, 0.75)):
            tab.page.mouse.move(*tab.point("radar", *corner), steps=4)
        tab.page.mouse.up()
        tab.sees("aren't saved yet")
        tab.button("Save").click()
        expect(tab["card"]).to_contain_text(re.compile(r"outline covers 2\d\.\d%"))

        # The server never hears of what is typed after the connection has dropped.
        tab.page.route("**/bokeh.min.js", lambda route: route.abort())
        for each in (tab, leader):
            each.page.evaluate("window.stale = true; sockets.at(-1).close(4000)")
        tab.sees("The connection was lost")
        notes.fill("typed in the dark")
        tab.page.unroute("**/bokeh.min.js")
        for each in (tab, leader):
            each.page.wait_for_function("!window.stale", polling=100)
        expect(notes).to_have_value("typed in the dark")
        expect(name).to_have_value("Bo")
        leader.sees("Presenting: stop")
        tab.sees("Follow the presenter")


def test_the_server_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_quick_keys_leave_one_threshold_and_the_export_dialog_hands_over_a_figure(visit, server):
    tab = visit(f"{server.url}?page=variants&study=river-mlp", ready='[data-test="members"]')
    tab.press(*["ArrowLeft"] * 4)
    tab.page.wait_for_url(re.compile("threshold=0.3&"))
    tab.sees("Threshold: 0.30")
    tab.press("e")
    with tab.page.expect_download() as download:
        tab.button("PNG").click()
    assert imread(download.value.path(), "png").std() > 0.05


@pytest.fixture
def event_server(simulated_event, tmp_path):
    with serving(simulated_event / "store.zarr", "--reviews", tmp_path / "r.sqlite") as server:
        yield server


def test_replaying_an_event_with_keys_and_mouse(visit, event_server):
    tab = visit(f"{event_server.url}?page=event&storm=KSIM_20110427T200000_2")
    expect(tab["time"]).to_contain_text("20:00Z")
    tab.wait("event picture", "d.code[0]?.some(code => code > 90)")  # That is 45 dBZ.
    tab.press("ArrowRight", "ArrowRight", "ArrowLeft")
    expect(tab["time"]).to_contain_text("20:05Z")

    tab.button("Play").click()
    expect(tab["time"]).not_to_contain_text("20:05Z")
    tab.press(" ")
    expect(tab.button("Play")).to_be_visible()
    paused = tab["time"].inner_text()
    tab.page.wait_for_timeout(500)
    expect(tab["time"]).to_have_text(paused)

    chosen = tab["storm"].inner_text()
    marks = tab.data("event marks", "d.note.map((note, k) => [note, d.x[k], d.y[k]])")
    name, x, y = next(each for each in marks if re.match(f"(?!{chosen})KSIM_", each[0]))
    left, bottom, width, height = tab.data(
        "event picture", "[d.x, d.y, d.width, d.height].map(v => v[0])"
    )
    tab.page.mouse.click(*tab.point("event", (x - left) / width, 1 - (y - bottom) / height))
    other = re.match(r"\w+", name)[0]
    expect(tab["storm"]).to_have_text(other)

    tab.press("m")
    tab.sees("Summed attribution")
    expect(tab["storm"]).to_have_text(other)
    tab.press("m")
    expect(tab["time"]).to_have_text(paused)
