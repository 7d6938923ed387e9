from hookecho import data
from hookecho.dashboard.state.stores import Store
from tests.any_fields import image_model, image_storms
from tests.pages.inline import library_of, marked, open_tab, text


def presenting(library, **link):
    leader = open_tab(library, screen="leader", **link)
    student = open_tab(library, screen="student")
    return leader.click(leader.bar, "present"), student


def role(tab):
    return tab.navigator.presenter.role


def test_a_class_follows_until_one_breaks_away_and_a_reload_changes_nothing(library):
    leader, student = presenting(library)
    leader.press("ArrowRight", "p")
    assert student.state.storm == leader.state.storm
    assert not student.window.projector
    student.press("ArrowUp")
    leader.press("ArrowRight")
    student.tab.close()
    student = open_tab(library, screen="student", **student.link)
    assert role(student) == "away"
    assert student.state.storm != leader.state.storm
    assert student.click(student.bar, "follow").state.storm == leader.state.storm
    leader.click(leader.bar, "stop")
    assert role(student) == "alone"


def test_typing_breaks_away(library):
    leader, student = presenting(library, page="review")
    student.press("typing")
    leader.set(page="storms")
    assert (role(student), student.state.page) == ("away", "review")


def test_followers_get_a_dropped_sounding_and_presenting_outlives_a_reconnection(library, real):
    leader, student = presenting(library)
    before = marked(student.page.headline, "probability")
    leader.drop(okc=real("soundings/99050323f0.okc").read_bytes())
    forecast = marked(leader.page.headline, "probability")
    assert marked(student.page.headline, "probability") == forecast != before

    leader.tab.close()
    assert role(student.settle()) == "alone"
    leader = open_tab(library, screen="leader", **leader.link)
    assert (role(leader), role(student), leader.tab.message) == ("leading", "following", "")
    assert marked(leader.page.headline, "probability") == forecast
    assert leader.press("ArrowRight").state.storm == student.state.storm


def test_a_shipped_lesson_opens_its_own_store_and_model_and_compares_two_forecasts():
    tab = open_tab(library_of(image_storms(), image_model()))
    tab.navigator.teach("2-missed", 0)
    assert "Tornado followed" in text(tab.settle().page.headline)
    assert marked(tab.page.headline, "probability") == "2.1%"
    assert marked(tab.press("PageDown").page.headline, "probability") == "26.6%"
    assert "2 of 4" in text(tab.lesson)


def test_each_step_of_a_users_lesson_has_its_own_store_which_is_fetched(few, model, real, tmp_path):
    storm = data.open_storms(real("storms/lagerquist_storm_example.nc")).storm.item()
    steps = ["store=A hook echo, from GridRad", "cases=all"]
    written = "".join(f'[[steps]]\nlink = "{link}"\nquestion = "Why?"\n' for link in steps)
    (tmp_path / "mine.toml").write_text(f'title = "Mine"\n{written}')
    tab = open_tab(library_of(Store(few), model, lessons=tmp_path))
    tab.navigator.teach("mine", 0)
    assert marked(tab.settle().page.headline, "storm") == storm
    assert marked(tab.press("PageDown").page.headline, "storm") in few.storm.values


def test_an_alert_goes_with_the_next_good_step(library):
    tab = open_tab(library, storm="gone")
    assert "couldn't restore storm=gone" in tab.tab.message
    assert not tab.press("ArrowRight").tab.message


def test_followers_share_one_scene_and_a_page_arrives_with_its_picture(library):
    leader, follower = open_tab(library), open_tab(library)
    leader.click(leader.bar, "present").press("ArrowRight")
    assert follower.page.shown.scene is leader.page.shown.scene
    follower.press("ArrowUp")
    assert follower.page.shown.look.height > leader.page.shown.look.height

    leader.act("skill")
    on_arrival = []
    leader.page.mount = lambda: on_arrival.append(leader.page.shown)
    leader.settle(2)
    assert [shown.is_final for shown in on_arrival] == [True]
