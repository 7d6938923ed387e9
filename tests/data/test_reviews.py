import resource
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from hookecho import core
from hookecho.core.verify.reviewers import (
    disagreements,
    outline_score,
    ranking_caveats,
    reliability,
    scoreboard,
)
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
    assert reviews.entry(1, "a", "Ann")[0:4:3] == (0.2, "now I see it")
    assert (reviews.withheld("ann"), reviews.withheld("")) == ({"b", "c"}, {"a", "b", "c"})
    board = scoreboard(reviews.entries(1)).set_index("reviewer")
    assert board.loc["Ann", ["brier", "model_brier"]].tolist() == pytest.approx([0.64, 0.01])
    assert disagreements(reviews.entries(1)).reviewer.tolist() == ["Ann", "Bo"]
    assert not reviews.decks(SUBJECT._replace(model="another", model_name="another"))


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
    [("user_version = 3", "later hookecho"), ("application_id = 0", "another program")],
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


@pytest.mark.parametrize("spelling", ["élodie", "ÉLODIE", "E\u0301lodie", " Élodie  "])
def test_every_spelling_of_a_name_is_one_person(reviews, spelling):
    reviews.save(1, "a", "Élodie", Entry(0.2, 0.9, 1))
    reviews.save(1, "a", spelling, Entry(1.0, 0.9, 1))
    reviews.save(1, "b", spelling, Entry(0.5, 0.9, 0))
    assert reviews.entries(1)[["reviewer", "probability"]].values.tolist() == [
        ["Élodie", 0.2],
        ["Élodie", 0.5],
    ]


def test_a_blind_entry_needs_a_probability_until_its_case_is_revealed_and_then_can_have_none(
    reviews,
):
    with pytest.raises(core.HookechoError, match="Type your probability first"):
        reviews.save(1, "a", "Bo", Entry(note="hook"))
    reviews.reveal(1, ["a"])
    with pytest.raises(core.HookechoError, match="has been revealed"):
        reviews.save(1, "a", "Bo", Entry(1.0))
    reviews.save(1, "a", "Bo", Entry(note="hook"))
    reviews.save(1, "a", "Bo", Entry(1.0, note="hook"))
    assert reviews.entry(1, "a", "Bo").probability is None
    assert reviews.withheld("Cy") == {"b", "c"}


def test_a_file_of_the_first_release_opens_whole_and_is_changed_only_by_a_save(tmp_path):
    released = Path(__file__).with_name("reviews_written_by_0.1.0.sqlite")
    reviews = Reviews(shutil.copy(released, tmp_path / "old.sqlite"))
    for _ in range(2):
        blind = reviews.entries(1)
        assert blind[["note", "counts"]].values.tolist()[:2] == [
            ["first", True],
            ["second try", False],
        ]
        assert scoreboard(blind).set_index("reviewer").brier.to_dict() == pytest.approx(
            {"Bo": 0.25, "Élodie": 0.64}
        )
        assert reviews.entry(1, "a", "élodie") == (
            0.2,
            0.9,
            1,
            "first",
            3,
            [[0, 0], [1000, 0], [0, 1000]],
            0.1,
            0.4,
        )
        assert reviews.entry(2, "a", "ÉLODIE").note == "late"
        assert reviews.decks(SUBJECT)[1][:5] == (1, "Blind", "Ann", True, ("a", "b"))
        assert (reviews.path.read_bytes() == released.read_bytes()) == (not reviews.changes)
        reviews.save(2, "a", "Cy", Entry(0.4))


def room(forecasts, labels):
    """Return the entries of reviewers who each forecast every case."""
    table = pd.DataFrame(forecasts).assign(label=labels, model_probability=0.5, counts=True)
    table = table.reset_index(names="storm")
    return table.melt(
        ["storm", "label", "model_probability", "counts"],
        list(forecasts),
        "reviewer",
        "probability",
    )


def test_only_forecasts_are_counted_as_cases():
    assert scoreboard(room({"Ann": [0.3, np.nan]}, [0, 1])).cases.tolist() == [1]


def test_skill_and_its_interval_are_right_for_a_forecaster_whose_skill_is_known():
    # With true chances uniform on 0 to 1, the Brier score is 1/6 and climatology's is 1/4.
    random = np.random.default_rng(1)
    covered = []
    for _ in range(60):
        chance = random.random(150)
        (row,) = scoreboard(
            room({"Ann": chance}, 1 * (random.random(150) < chance)), 0.5
        ).itertuples()
        covered.append(row.skill_low < 1 / 3 < row.skill_high)
        assert row.skill == pytest.approx(1 - 4 * row.brier)
    assert 0.85 <= np.mean(covered) < 1


def test_reliability_counts_a_case_once_however_many_forecast_it():
    labels = [1] * 3 + [0] * 7
    (row,) = reliability(room({"Ann": [0.2] * 10, "Bo": [0.25] * 10}, labels)).itertuples()
    assert (row.forecasts, row.mean, row.observed) == pytest.approx((20, 0.225, 0.3))
    assert (row.low, row.high) == pytest.approx(
        binomtest(3, 10).proportion_ci(method="wilson"), abs=1e-4
    )


@pytest.mark.parametrize(
    ("labels", "is_random", "reasons"),
    [
        ([0, 1] * 6, False, ["small", "selected"]),
        ([0] * 39 + [1], True, ["small"]),
        ([0, 1] * 20, True, []),
    ],
)
def test_a_deck_says_when_it_can_rank_nobody(labels, is_random, reasons):
    caveats = ranking_caveats(room({"Ann": [0.5] * len(labels)}, labels), is_random)
    assert [caveat.split()[1] for caveat in caveats] == reasons
