import numpy as np
import pandas as pd
import pyproj
import pytest

from hookecho import data
from hookecho.core.weather.labels import label_scans
from hookecho.data.tables.states import state_at
from tests.data.tables.examples import SPC_HEADER

SPHERE = pyproj.Geod(a=6_371_000, f=0)
START = pd.Timestamp("2011-04-27 20:00")


def moved(latitude, longitude, east, north):
    bearing = np.degrees(np.arctan2(east, north))
    return SPHERE.fwd(longitude, latitude, bearing, np.hypot(east, north))[1::-1]


def storm(name, minutes, north=0.0, east=0.0, motion=(15.0, 0.0)):
    """Scans of a storm that is `east` and `north` km from 35 N, 97 W at minute 0."""
    rows = [
        (
            START + pd.Timedelta(minutes=minute),
            *moved(35, -97, *(np.array([east, north]) * 1e3 + np.multiply(motion, 60 * minute))),
        )
        for minute in minutes
    ]
    scans = pd.DataFrame(rows, [f"{name}@{m}" for m in minutes], ["time", "latitude", "longitude"])
    return scans.assign(track=name, motion_u=motion[0], motion_v=motion[1])


def tornado(first, last, north=0.0, estimated=False, speed=15.0):
    """A table with one tornado, which travels with such a storm from one minute to another."""
    start, end = storm("", [first, last], north, motion=(speed, 0)).itertuples()
    row = {"start_time": start.time, "end_time": end.time, "end_is_estimated": estimated}
    for side, at in (("start", start), ("end", end)):
        row |= {f"{side}_latitude": at.latitude, f"{side}_longitude": at.longitude}
    return pd.DataFrame([row | {"length": speed * 60 * (last - first)}])


def test_labels_run_from_an_hour_before_to_the_tornados_end():
    minutes = np.arange(0, 200, 5)
    labels = label_scans(storm("a", minutes), tornado(82, 98, north=-8))
    expected = np.select([(minutes >= 22) & (minutes <= 98), minutes <= 135], [1, 0], -1)
    np.testing.assert_array_equal(labels, expected)


def test_a_tornado_goes_only_to_the_nearest_storm_within_reach():
    scans = pd.concat([storm("a", [0, 30, 60]), storm("b", [0, 30, 60], north=12)])
    for north, expected in [(5, [1, 0]), (7, [0, 1]), (-16, [0, 0])]:
        assert label_scans(scans, tornado(20, 25, north))[["a@0", "b@0"]].tolist() == expected


def test_a_tornado_with_no_stated_end_keeps_pace_with_its_storm():
    report = tornado(0, 22, estimated=True, speed=28)
    report["end_time"] = START + pd.Timedelta(minutes=47)  # as at the typical 13 m/s
    labels = label_scans(storm("a", range(0, 100, 5), motion=(28, 0)), report)
    assert labels[["a@20", "a@25"]].tolist() == [1, 0]


def test_storms_beyond_the_tables_dates_or_area_are_unknown():
    report = tornado(0, 1, north=50)
    assert label_scans(storm("a", [0, 60]), report).iloc[0] == 0
    assert label_scans(storm("a", [0, 60], north=-400), report).iloc[0] == -1
    assert label_scans(storm("a", [1440, 1500], east=-1296), report).iloc[0] == -1


@pytest.fixture
def table(tmp_path):
    """Reports from rows of (date, time in CST, zone, state, latitude, longitude)."""

    def read(*files, rating=0):
        paths = [tmp_path / f"{k}.csv" for k in range(len(files))]
        for path, rows in zip(paths, files, strict=True):
            lines = [
                f"{k},{day.replace('-', ',')},,{time},{zone},{state},{rating},{y},{x},0,0,0,9,1,1,1"
                for k, (day, time, zone, state, y, x) in enumerate(rows)
            ]
            path.write_text(SPC_HEADER + "\n".join(lines))
        return data.read_reports(paths)

    return read


OKLAHOMA = ("2011-04-27", "16:00", 3, "OK", 36.3, -97.5)
KANSAS = ("2011-04-27", "16:00", 3, "KS", 38.0, -97.5)


def first_label(reports, north=0.0, motion=(15.0, 0.0), start=0):
    scans = storm("a", range(start, start + 65, 5), north, motion=motion)
    return label_scans(scans, reports, state_at).iloc[0]


def test_one_states_table_says_nothing_across_its_border(table):
    """The border with Kansas is at 37 N, which is 222 km north of the storms' origin."""
    on_the_border = ("2011-04-27", "16:00", 3, "OK", 37.01, -98.5)
    one = table([OKLAHOMA, on_the_border])
    assert [first_label(one, north) for north in (180, 215, 260)] == [0, -1, -1]
    assert first_label(one, 180, motion=(0, 15)) == -1  # It crosses within the hour.
    both = table([OKLAHOMA, KANSAS])
    assert [first_label(both, north) for north in (180, 215, 260)] == [0, 0, 0]


def test_one_tables_dates_dont_cover_anothers_state(table):
    reports = table([OKLAHOMA], [("2011-04-20", *KANSAS[1:])])
    assert [first_label(reports, north) for north in (180, 260)] == [0, -1]


def test_the_years_between_two_events_and_the_day_after_the_last_are_unknown(table):
    assert first_label(table([(day, *OKLAHOMA[1:]) for day in ("2011-04-01", "2011-05-30")])) == 0
    assert first_label(table([(day, *OKLAHOMA[1:]) for day in ("1999-05-03", "2013-05-20")])) == -1
    assert first_label(table([("2011-04-26", "21:00", *OKLAHOMA[2:])])) == -1


def test_a_table_of_strong_tornadoes_gives_no_negative(table):
    assert [first_label(table([OKLAHOMA] * 100, rating=rating)) for rating in (0, 2)] == [0, -1]


def test_storms_near_a_tornado_that_cant_be_placed_are_unknown(table):
    no_zone = table([OKLAHOMA, ("2011-04-27", "14:30", 0, "OK", 35.0, -96.7)])
    assert [first_label(no_zone, north) for north in (0, 150)] == [-1, 0]
    assert first_label(no_zone, start=-600, motion=(0, 0)) == 0
    no_place = table([OKLAHOMA, ("2011-04-27", "14:30", 3, "OK", 0, 0)])
    assert [first_label(no_place, 80, start=start) for start in (0, 60)] == [-1, 0]


def test_a_linked_tornado_wins_over_any_doubt(table):
    linked = ("2011-04-27", "14:30", 3, "OK", 35.0, -96.7)
    assert first_label(table([linked, (*linked[:2], 0, *linked[3:])])) == 1
