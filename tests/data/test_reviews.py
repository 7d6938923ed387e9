import resource
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hookecho import core
from hookecho.core.verify.reviewers import disagreements, outline_score, scoreboard
from hookecho.data.reviews import Entry, Reviews, Subject

SUBJECT = Subject("store", "my storms", "model", "my model", "")


@pytest.fixture
def reviews(tmp_path):
    reviews = Reviews(tmp_path / "reviews.sqlite")
    assert reviews.create("Friday'; DROP TABLE deck; --", "Ann", True, SUBJECT, list("abc")) == 1
    return reviews


def test_thirty_write_at_once(reviews):
    def review(person):
        for storm in "abc":
            Reviews(reviews.path).save(1, storm, f"person {person}", Entry(person / 30))

    with ThreadPoolExecutor(30) as pool:
        list(pool.map(review, range(30)))
    assert reviews.entries(1).groupby("storm").probability.sum().tolist() == pytest.approx(
        [14.5] * 3
    )


def test_a_saved_entry_survives_a_kill(reviews):
    code = (
        "import os, pathlib, sys; from hookecho.data.reviews import *\n"
        "Reviews(pathlib.Path(sys.argv[1])).save(1, 'a', 'Ann', Entry(0.3, note='hook'));"
        "os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, reviews.path]).returncode == -9
    assert reviews.entry(1, "a", " ann ").note == "hook"


def test_a_blind_forecast_stands_and_others_stay_hidden(reviews):
    reviews.save(1, "a", "Ann", Entry(0.2, 0.9, 1))
    reviews.save(1, "a", "ANN", Entry(0.99, 0.9, 1, "now I see it"))
    reviews.save(1, "b", "Bo", Entry(0.5, 0.1, 0))
    assert reviews.entries(1, seen_by="Ann")[["probability", "note"]].values.tolist() == [
        [0.2, "now I see it"]
    ]
    board = scoreboard(reviews.entries(1)).set_index("reviewer")
    assert board.loc["Ann", ["brier", "model_brier"]].tolist() == pytest.approx([0.64, 0.01])
    assert disagreements(reviews.entries(1)).reviewer.tolist() == ["Ann", "Bo"]
    assert not reviews.decks(SUBJECT._replace(model="another"))


def test_a_disk_that_takes_no_more_gives_a_message_and_loses_nothing(reviews):
    reviews.save(1, "a", "Ann", Entry(0.2))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(core.HookechoError, match=r"Not saved: reviews\.sqlite"):
            reviews.save(1, "b", "Ann", Entry(0.2, note="x" * 5000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert reviews.entries(1).storm.tolist() == ["a"]


@pytest.mark.parametrize(
    ("pragma", "message"),
    [("user_version = 2", "later hookecho"), ("application_id = 0", "another program")],
)
def test_another_database_is_left_alone(reviews, pragma, message):
    sqlite3.connect(reviews.path).execute(f"PRAGMA {pragma}").connection.close()
    with pytest.raises(core.HookechoError, match=message):
        Reviews(reviews.path)


def test_an_outline_is_scored_against_the_saliency():
    saliency, axis = np.zeros((2, 4, 4)), np.arange(4.0)
    saliency[0, 0, 3], saliency[1, 3, 0] = -3, 1
    box = [(1.5, -1), (4, -1), (4, 1.5), (1.5, 1.5)]
    assert outline_score(box, saliency, axis, axis) == (0.25, 0.75)
