import gzip

import pandas as pd
import pytest

from hookecho import core, data
from hookecho.data.tables import reader as tables
from hookecho.data.tables.tracks import read_tracks
from tests.radar.helpers import SPC_HEADER, real

SPC = SPC_HEADER + (
    "1,2020,5,3,2020-05-03,19:26:00,3,OK,4,35.1,-97.8,35.4,-97.4,32.5,100,2,0,1\n"
    "1,2020,5,3,2020-05-03,19:26:00,3,OK,4,35.1,-97.8,35.2,-97.6,12.0,100,2,1,2\n"
    "2,2020,5,14,2020-05-14,00:05:00,9,KS,-9,38.5,-99.5,0.0,0.0,0.0,10,1,1,1\n"
    "3,2020,5,15,2020-05-15,10:00:00,3,KS,0,0.0,0.0,0.0,0.0,0.0,10,1,1,1\n"
)
TRACKS = "track,time,latitude,longitude\nA,2011-04-27 20:05,33.5,-87.5\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "table.csv"

    return save


def test_spc_zones_segments_and_missing_values(saved):
    long, brief = data.read_reports(saved(SPC)).itertuples()
    assert (long.start_time, long.rating) == (pd.Timestamp("2020-05-04 01:26"), 4)
    assert (long.end_time - long.start_time).seconds == round(32.5 * 1609.344 / 13)
    assert brief.start_time == brief.end_time == pd.Timestamp("2020-05-14 00:05")
    assert (brief.end_latitude, brief.end_longitude) == (38.5, -99.5)
    assert pd.isna(brief.rating)


def test_the_bridge_creek_f5_is_on_the_ground_at_2356(spc):
    when = pd.Timestamp("1999-05-03 23:56")
    (f5,) = spc[(spc.rating == 5) & (spc.start_time < when) & (spc.end_time > when)].itertuples()
    assert (f5.start_time, f5.start_latitude) == (pd.Timestamp("1999-05-03 23:26"), 35.13)


def test_storm_events_agrees_with_spc_on_when_tornadoes_began(spc):
    events = data.read_reports(real("storm-events"))
    assert len(events) == 47
    assert events["start_time"].isin(spc["start_time"]).mean() > 0.7  # the rest enter the county
    newalla = events[events["start_time"] == "2005-04-11 01:30"].iloc[0]
    assert (newalla["end_time"], newalla["rating"]) == (pd.Timestamp("2005-04-11 01:44"), 1)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").upper(),
        lambda text: "\ufeffTornadoes, May\r\n\r\n" + text.replace("\n", "\r\n,,,\r\n"),
        lambda text: text.replace("19:26:00", "7:26 PM").replace("00:05:00", "12:05:00 AM"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_resaved_table_gives_the_same_reports(saved, resave):
    clean = data.read_reports(saved(SPC))
    pd.testing.assert_frame_equal(data.read_reports(saved(resave(SPC))), clean)


@pytest.mark.parametrize(
    "time", ["27/04/2011 20:05", "4/27/2011 8:05 PM", "2011-04-27T15:05-05:00", "27 Apr 2011 20:05"]
)
def test_times_may_be_spelt_in_any_clear_way(saved, time):
    tracks = read_tracks(saved(TRACKS.replace("2011-04-27 20:05", time)))
    assert tracks["time"][0] == pd.Timestamp("2011-04-27 20:05")


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (data.read_reports, TRACKS, "is not an SPC tornado table"),
        (data.read_reports, SPC_HEADER, "holds no tornado"),
        (data.read_reports, SPC.replace("38.5", "north"), "line 4: the start_latitude 'north'"),
        (data.read_reports, SPC.replace(",5,14,", ",2,30,"), "line 4: .* not a day"),
        (data.read_reports, SPC.replace("OK,4", "OK,60"), "wind or hail"),
        (data.read_reports, SPC.encode("utf-16"), "UTF-8"),
        (read_tracks, TRACKS.replace("2011-04-27", "04/05/2011"), "line 2: .* day first or month"),
        (read_tracks, TRACKS.replace(" 20:05", ""), "line 2: .* no date and time"),
        (read_tracks, TRACKS.replace("2011-04-27 ", ""), "line 2: the time '20:05'"),
        (read_tracks, TRACKS.replace("33.5", "33,5"), "line 2: has 5 values under 4"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(saved, read, text, message):
    with pytest.raises(core.HookechoError, match=f"table.csv: .*{message}"):
        read(saved(text))


@pytest.mark.parametrize("number", ["1012", "1012.0", '"1,012"', "1\xa0012"])
def test_a_storms_number_survives_a_spreadsheet(saved, number):
    assert read_tracks(saved(TRACKS.replace("A", number)))["track"][0] == "20110427T2005-1012"


def test_a_table_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(tables, "LARGEST_TABLE", 1_000_000)
    with pytest.raises(core.HookechoError, match="over 1 MB"):
        data.read_reports(saved(gzip.compress(SPC.encode() * 5000)))
