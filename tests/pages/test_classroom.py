import re
import shutil
import sqlite3

import pandas as pd
import pytest
import requests
from playwright.sync_api import expect

from hookecho.dashboard.widgets.entry_form import Draft
from hookecho.dashboard.workspace import Workspace
from hookecho.data.bundled import archive_forecasts
from hookecho.data.reviews import Entry, Reviews
from tests.browser import serving

NAME, NOTE = "=Ann <b>", "<script>alert(1)</script> a clear hook"


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    file = tmp_path_factory.mktemp("office") / "reviews.sqlite"
    with serving("--reviews", file) as server:
        server.file = file
        yield server


def test_a_blind_review(visit, office, tmp_path):
    leader = visit(f"{office.url}?page=review")
    leader.page.get_by_label("Your name").fill("Leader")
    leader.page.get_by_label("Name of a new deck").fill("Friday")
    leader.choose("Cases from", "Best hits")
    leader.page.get_by_role("button", name="Create").click()
    expect(leader["card"]).to_contain_text("Case 1 of 12")

    received = []
    tab = visit(f"{office.url}?page=review&deck=1", spy=received)
    tab.page.get_by_label("Your name").fill(NAME)
    expect(tab["MLCAPE"]).to_have_text(re.compile(r"\d"))
    assert tab.data("radar", "d.saliency_2_2[0].every(isNaN) && !d.up_x_2_2[0].length")
    tab.page.get_by_label("Your probability").fill("140")
    tab.press("Enter")
    expect(tab.page.get_by_role("alert")).to_contain_text("from 0 to 100")
    tab.page.get_by_label("Your probability").fill("0,35")
    tab.press("Enter")
    expect(tab.page.get_by_role("alert")).to_contain_text("could mean 35% or 0.35%")
    assert not re.search(
        r"ornado followed|true chance|\d\.\d%<",
        "".join(re.findall(r'"html".{0,3000}', "".join(received))),
    )

    leader.page.get_by_label("Your probability").fill("60")
    leader.press("Enter")
    expect(leader["scoreboard"]).to_contain_text("Leader")
    tab.page.get_by_label("Your probability").fill("35")
    tab.press("Enter")
    tab.sees("Tornado followed")
    assert "Tornado followed" in "".join(received)
    expect(leader["scoreboard"]).to_contain_text(NAME)  # without the leader's doing anything
    tab.page.get_by_label("Notes").fill(NOTE)
    tab.page.get_by_label("Drag on a panel").fill("-16 -8 2 8")

    # While the file can't be written, the text stays; afterwards it saves.
    shutil.move(office.file, tmp_path / "away")
    office.file.mkdir()
    tab.page.get_by_role("button", name="Save").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("Not saved")
    expect(tab.page.get_by_label("Notes")).to_have_value(NOTE)
    office.file.rmdir()
    shutil.move(tmp_path / "away", office.file)
    tab.page.get_by_role("button", name="Save").click()
    expect(tab["card"]).to_contain_text(re.compile(r"Saved.*outline covers 1\d\.\d%", re.S))
    expect(tab["scoreboard"]).to_contain_text(re.compile(rf"{NAME}\s*1\s*0\.42[23]"))
    assert sqlite3.connect(office.file).execute("SELECT max(note) FROM entry").fetchone() == (NOTE,)

    for button in ("CSV", "Report", "CSV", "Report"):  # the same file may be asked for again
        with tab.page.expect_download() as download:
            tab.page.get_by_role("button", name=button).click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    assert pd.read_csv(tmp_path / "review.csv").reviewer.tolist() == [f"'{NAME}", "Leader"]
    report = (tmp_path / "review.html").read_text()
    assert "<script>" not in report
    assert "data:image/png" in report
    tab.press("ArrowRight")
    expect(tab["card"]).to_contain_text(re.compile("Case 2.*hidden", re.S))
    expect(tab.page.get_by_label("Notes")).to_have_value("")


def test_a_reviewer_keeps_their_deck_and_their_text(visit, office, archive, model):
    reviews, subject = (
        Reviews(office.file),
        Workspace(archive, model, None, archive_forecasts()).subject,
    )
    storms = archive.storm.values[:3].tolist()
    deck = reviews.create("Open", "Lee", False, subject, storms)
    reviews.save(deck, storms[0], "Bo", Entry(0.9, 0.5, 0, "Bo's own"))
    tab = visit(f"{office.url}?page=review&deck=99")
    name, percent, notes, box = map(
        tab.page.get_by_label, ("Your name", "Your probability", "Notes", "Drag on a panel")
    )
    tab.sees("couldn't restore deck=99")
    reviews.create("Newer", "Lee", False, subject, storms[:2])
    name.fill("Al")
    tab.press("Escape", "f")
    expect(percent).to_be_focused()
    percent.fill("20")
    notes.fill("Al's own")
    percent.press("Enter")
    expect(tab["card"]).to_contain_text(re.compile("Case 1 of 3.*Saved", re.S))

    # Someone else at the same keyboard gets their own entry, and the first stays as it was.
    name.fill("Bo")
    tab.press("Escape")
    expect(notes).to_have_value("Bo's own")
    expect(percent).to_have_value("90%")
    notes.fill("second thoughts")
    box.fill("1 2 three")
    tab.sees("aren't saved yet")
    tab.press("Escape", "ArrowRight")
    expect(notes).to_have_value("")
    tab.page.wait_for_url(re.compile("card=1"))

    # The server never hears of what is typed after the connection has dropped.
    tab.page.route("**/bokeh.min.js", lambda route: route.abort())
    tab.page.evaluate("window.stale = true; sockets.at(-1).close(4000)")
    tab.sees("The connection was lost")
    notes.fill("typed in the dark")
    tab.page.unroute("**/bokeh.min.js")
    tab.page.wait_for_function("!window.stale", polling=100)
    expect(notes).to_have_value("typed in the dark")
    expect(name).to_have_value("Bo")
    tab.press("ArrowLeft")
    expect(notes).to_have_value("second thoughts")
    expect(box).to_have_value("1 2 three")
    assert reviews.entries(deck).note.tolist() == ["Al's own", "Bo's own"]

    # What Bo has saved elsewhere meanwhile isn't undone.
    reviews.save(deck, storms[0], "Bo", Entry(0.7, 0.5, 0, "Bo's own", 4))
    box.fill("")
    box.press("Enter")
    expect(percent).to_have_value("70%")
    assert reviews.entry(deck, storms[0], "Bo")[3:5] == ("second thoughts", 4)


def test_another_spelling_of_what_is_saved_is_no_edit():
    typed = Draft(percent="40,5", box="0 0 3 3", note="hook")
    saved = Draft.of(Entry(typed.probability(), note="hook", outline=typed.outline()))
    assert typed.model_copy(update={"drawn": saved.drawn}).edits(saved) == {}
    assert Draft(percent="x", note="hook", drawn=saved.drawn).edits(saved) == {"percent": "x"}


def test_a_class_follows_a_lesson_until_one_breaks_away(visit, office):
    leader, student = visit(office.url), visit(office.url)
    leader.page.get_by_role("button", name="Present").click()
    student.sees("Following the presenter")
    leader.press("l")
    leader.page.get_by_role("button", name="Why did the network miss").click()
    expect(student["lesson"]).to_contain_text("1 of 4")
    expect(student["storm"]).to_have_text(leader["storm"].inner_text())
    student.press("ArrowRight")
    student.sees("Follow the presenter")
    expect(leader.page.locator(".MuiDialog-root")).to_be_hidden()
    leader.press("PageDown")
    leader.sees("radar-only forecast")
    leader.page.wait_for_url(re.compile("step=2"))
    expect(student["lesson"]).to_contain_text("1 of 4")
    student.page.get_by_role("button", name="Follow the presenter").click()
    student.sees("radar-only forecast")
    leader.press("p")
    expect(leader["lesson"]).to_have_css("font-size", re.compile(r"^18\."))
    leader.press("PageDown")
    expect(student["lesson"]).to_contain_text("3 of 4")
    expect(student["lesson"]).not_to_have_css("font-size", re.compile(r"^18\."))
    leader.press("r")
    expect(leader["lesson"]).to_have_count(0)
    leader.page.close()
    expect(student.page.get_by_role("button", name="Present", exact=True)).to_be_visible()


def test_sharing_needs_the_password_and_a_dropped_connection_comes_back(visit, hits):
    with serving("--share", "--host", "127.0.0.1") as server:
        password = server.stdout.readline().split()[-1]
        assert (
            requests.get(server.url, allow_redirects=False)
            .headers["Location"]
            .lstrip("./")
            .startswith("login")
        )
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        upgrade |= {"Sec-WebSocket-Key": "a" * 22 + "==", "Sec-WebSocket-Protocol": "bokeh, e30"}
        assert requests.get(
            f"{server.url}ws", headers=upgrade, allow_redirects=False
        ).status_code in (302, 403)
        name = hits.storm[2].item()
        tab = visit(f"{server.url}?storm={name}", ready="form")
        for attempt, then in (("wrong", "isn't the password"), (password, name)):
            tab.page.get_by_label("Password").fill(attempt)
            tab.press("Enter")
            tab.sees(then)
        expect(tab["storm"]).to_have_text(name)
        expect(tab["MLCAPE"]).to_be_visible()
        tab.press("ArrowUp")
        tab.page.wait_for_url(re.compile("heights=3,7,11"))
        tab.page.evaluate("window.stale = true; sockets.at(-1).close(4000)")
        tab.page.wait_for_function("!window.stale", polling=100, timeout=15_000)
        expect(tab["storm"]).to_have_text(name)
        tab.wait("radar", "d.label_2_0[0] == '3 km'")
