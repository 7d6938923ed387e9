import base64
import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from hookecho.dashboard.state.stores import simulated
from hookecho.dashboard.widgets.entry_form import Draft
from hookecho.data.reviews import Entry
from tests.pages.inline import library_of, marked, open_tab, text

NAME = "=Ann <b>"
NOTE = "<script>alert(1)</script> a clear hook"


def named(tab, name):
    tab.page.form.who.param.update(value_input=name, value=name)
    return tab.settle()


def typed(tab, **texts):
    for name, words in texts.items():
        tab.page.form.texts[name].value_input = words
    return tab


def saved(tab, **texts):
    typed(tab, **texts).page.save()
    return tab.settle()


def form(tab):
    return {name: box.value_input for name, box in tab.page.form.texts.items() if box.value_input}


def make_deck(library, name="Friday", access="owner", source="mixed", count=4, **link):
    tab = named(open_tab(library, access, **link).set(page="review"), "Lee")
    decks = tab.page.decks
    decks.name.value_input = name
    decks.source.value = source
    decks.count.value = count
    decks.create()
    return tab.settle()


def reviewer(leader, name, access="owner"):
    return named(open_tab(leader.navigator.library, access, **leader.link), name)


def deck_of(tab):
    return tab.page.shown.result.room.deck


def test_a_blind_review_from_forecast_to_report(library, tmp_path):
    leader = make_deck(library, source="best-hits")
    tab = reviewer(leader, NAME)
    assert "Outcome hidden" in text(tab.page.headline)
    assert np.isnan(tab.page.radar.raster.source.data["attribution"][0][0, 0])
    assert not {"label", "probability", "true_probability"} & set(tab.netcdf().variables)
    assert "from 0 to 100" in saved(tab, percent="140").tab.message
    assert "could mean 35% or 0.35%" in saved(tab, percent="0,35").tab.message
    assert "Tornado followed" in text(saved(tab, percent="35").page.headline)
    assert not tab.tab.message

    # While the file can't be written, the text stays. Afterwards it saves.
    file = library.reviews.path
    shutil.move(file, tmp_path / "away")
    file.mkdir()
    assert "Not saved" in saved(tab, note=NOTE, box="-16 -8 2 8").tab.message
    assert form(tab)["note"] == NOTE
    file.rmdir()
    shutil.move(tmp_path / "away", file)
    assert re.search(r"Saved.*outline covers 1\d\.\d%", text(saved(tab).page.status))

    other = saved(reviewer(leader, "Élodie"), percent="100", box="0 0 9 9")
    assert f"{NAME} 35% ● Élodie 100%" in text(other.page.status)
    outlines = other.page.shown.scene.blocks[0].panels.outlines
    assert [each.label for each in outlines] == [NAME, "Élodie"]
    assert outlines[0].colour != outlines[1].colour

    # The maker has answered nothing, and sees everyone's scores without doing anything.
    scores = text(leader.settle(3).page.scores)
    assert f"{NAME} 1 0.42" in scores
    assert "Too small to rank anyone" in scores
    assert "Too selected" in scores
    table = leader.download(leader.page.table)
    assert table.startswith(b"\xef\xbb\xbf")
    assert pd.read_csv(io.BytesIO(table)).reviewer.tolist() == [f"'{NAME}", "Élodie"]
    report = leader.download(leader.page.report).decode()
    assert "<script>" not in report
    assert "<td>100%</td>" in report
    assert base64.b64decode(re.search('base64,([^"]+)', report)[1]).startswith(b"\x89PNG")
    assert not text(reviewer(leader, "Cy").page.scores)
    assert not form(tab.press("ArrowRight"))


def test_the_address_of_a_deck_hints_at_nothing(library):
    filters = {"cases": "worst-misses", "outcome": "tornado", "percent": "0,5", "search": "sim"}
    leader = make_deck(library, source="listed", heights="2", **filters)
    assert leader.link == {"page": "review", "deck": "1", "heights": "2"}


def test_default_decks_are_fresh_and_shuffled(model, tmp_path):
    library = library_of(simulated(), model, reviews=tmp_path / "reviews.sqlite")
    workspace = library.workspace(*library.first)
    decks = [deck_of(make_deck(library, name, count=40)).storms for name in "AB"]
    tracks = [set(workspace.columns["track"][workspace.rows_of(list(deck))]) for deck in decks]
    assert not tracks[0] & tracks[1]
    opening_track = workspace.columns["track"][workspace.case_set("best-hits")[0]]
    assert opening_track not in tracks[0] | tracks[1]
    labels = workspace.columns["label"][workspace.rows_of(list(decks[0]))]
    assert labels.sum() == 20
    assert labels[:36].tolist() != labels[4:].tolist()


def test_a_second_click_on_create_does_nothing(library):
    leader = make_deck(library)
    leader.page.decks.create()
    assert not leader.settle().tab.message
    assert leader.page.decks.menu.options == {"Friday": 1}


def test_each_name_at_one_keyboard_has_its_own_draft_and_must_forecast(library):
    tab = typed(open_tab(library, **make_deck(library).link), percent="20")
    saved(named(tab, "Al"), note="Al's own")
    typed(tab, note="second thoughts")
    assert not form(named(tab, "Bo"))
    assert form(named(tab, "AL")) == {"percent": "20%", "note": "second thoughts"}

    tab.page.form.who.value_input = "Cy"  # Save is pressed before the page has heard the new name.
    tab.page.save()
    assert "Type your probability first" in tab.settle().tab.message
    assert library.reviews.entries(1).note.tolist() == ["Al's own"]


def test_what_was_saved_elsewhere_is_not_undone_and_a_newer_deck_does_not_take_over(library):
    tab = saved(reviewer(make_deck(library), "Bo"), percent="90")
    storm = deck_of(tab).storms[0]
    library.reviews.save(1, storm, "Bo", Entry(0.9, 0.5, 0, "", 4))
    make_deck(library, "Newer")
    saved(tab, note="second thoughts").settle(3)
    assert library.reviews.entry(1, storm, "Bo")[3:5] == ("second thoughts", 4)
    assert deck_of(tab).name == "Friday"
    assert "couldn't restore deck=99" in open_tab(library, page="review", deck="99").tab.message


def test_the_latest_outline_is_saved_and_one_in_metres_is_refused(library):
    tab = reviewer(make_deck(library), "Bo")
    assert "corners are in km" in saved(tab, percent="5", box="-14000 -5000 -4000 5000").tab.message
    typed(tab, box="0 0 9 9").page.form.draw(np.array([(0, 0), (-6, 0), (0, -6)]))
    assert saved(tab).page.shown.result.entry.outline == [[0, 0], [-6000, 0], [0, -6000]]
    assert saved(tab, box="0 0 9 9").page.shown.result.entry.outline[2] == [9000, 9000]


def test_another_spelling_of_what_is_saved_is_no_edit():
    draft = Draft(percent="40,5", box="0 0 3 3", note="hook")
    stored = Draft.of(Entry(draft.probability(), note="hook", outline=draft.outline()))
    assert draft.model_copy(update={"drawn": stored.drawn}).edits(stored) == {}
    assert Draft(percent="x", note="hook", drawn=stored.drawn).edits(stored) == {"percent": "x"}


def test_a_guest_cannot_lead_or_look_up_a_case_until_it_is_answered_or_revealed(library):
    early = open_tab(library, "guest", cases="all")
    leader = make_deck(library, access="leader", source="listed")
    first, second, *_ = storms = deck_of(leader).storms
    guest = reviewer(leader, "Lee", "guest")  # Taking the leader's name gains nothing.
    assert guest.page.decks.builder == []
    assert "present" not in guest.bar.html
    assert "Reveal" not in guest.page.status.html

    def can_see(storm):
        guest.navigator.go({"storm": storm, "cases": "all"})
        guest.settle(3)
        is_listed = storm in guest.page.cases.list.html
        assert is_listed == (not text(guest.page.cover)) == (guest.export("nc") is not None)
        return is_listed

    assert not any(storm in early.settle(3).page.cases.list.html for storm in storms)
    assert "blind deck" in text(early.page.cover)
    assert "blind deck" in text(open_tab(library, "guest", page="optimise", storm=first).page.cover)
    assert first not in open_tab(library, "guest", storm=first).page.headline.html
    saved(guest, percent="40")
    assert "Answered (1): Lee" in text(leader.settle(3).page.status)
    assert [can_see(first), can_see(second)] == [True, False]

    late = reviewer(leader, "Bo", "guest").press("ArrowRight")
    leader.press("ArrowRight").click(leader.page.status, "reveal")
    assert marked(late.settle(3).page.headline, "storm") == second
    assert late.page.form.texts["percent"].disabled
    assert can_see(second)
    leader.click(leader.page.status, "finish")
    assert all(map(can_see, storms))


@pytest.mark.parametrize("access", ["owner", "guest"])
def test_an_event_in_time_order_shows_nothing_of_the_future(library, access):
    leader = make_deck(library, source="in order", cases="all")
    times = leader.state.workspace.storms.time.sel(storm=list(deck_of(leader).storms)).values
    assert (np.diff(times) >= np.timedelta64(0)).all()
    tab = named(open_tab(library, access, page="review", deck="1", card="3"), "Bo")
    for place in range(4):
        assert f"Case {place + 1} of 4" in text(tab.press("ArrowRight", "ArrowRight").page.status)
        assert "Outcome hidden" in text(tab.page.headline)
        assert not text(tab.page.scores)
        saved(tab, percent="30")
    assert "followed" in text(tab.page.headline)
    assert "Bo 4" in text(tab.page.scores)


def test_a_deck_of_the_first_releases_teaching_model_opens_with_its_entries(model, tmp_path):
    library = library_of(simulated(), model, reviews=tmp_path / "reviews.sqlite")
    # These are the hashes and names with which 0.1.0 stored a deck of the default archive.
    subject = library.workspace(*library.first).subject._replace(
        store="123ad5b3f4046c6d2a9dfdec51692a7f",
        model="57ac2799446c6389f7469999a843a5a3916b16cf3e8960b73a189b65a0ba2b41",
        model_name="teaching model",
    )
    storm = "sim1999-00259-2"
    library.reviews.create("Old", "Lee", True, subject, [storm])
    library.reviews.save(1, storm, "Bo", Entry(0.3, 0.123, 1, "a hook"))
    tab = named(open_tab(library, page="review"), "Bo")
    assert marked(tab.page.headline, "probability") == "12.3%"
    assert tab.page.shown.result.case.explanation is None
    assert "Bo 1 0.490" in text(tab.page.scores)
    assert b"a hook" in tab.download(tab.page.report)
    assert b"0.123" in tab.download(tab.page.table)
    assert "earlier model" in saved(tab, note="changed").tab.message
