import gzip

import pandas as pd
import pytest

from hookecho import core, data
from tests.data.tables.examples import SPC, SPC_HEADER, TRACKS

EVENTS = (
    "BEGIN_YEARMONTH,BEGIN_DAY,BEGIN_TIME,END_YEARMONTH,END_DAY,END_TIME,EVENT_TYPE,CZ_TIMEZONE,"
    "BEGIN_LAT,BEGIN_LON,END_LAT,END_LON\n"
    "198005,1,1800,198005,1,1810,Tornado,CST,35,-97,35,-96.9\n"
    "198005,2,1800,198005,2,1800,Tornado,ESt,40,-80,40.2,-80\n"
    "198005,3,1800,198005,3,1800,Hail,???,40,-80,,\n"
)


@pytest.fixture(scope="module")
def spc(real):
    return data.read_reports(real("reports/1950-2022_torn.csv.zip"))


def test_spc_zones_segments_and_missing_values(saved):
    reports = data.read_reports(saved(SPC))
    long, brief = reports.itertuples()
    assert (long.start_time, long.rating) == (pd.Timestamp("2020-05-04 01:26"), 4)
    assert (long.end_time - long.start_time).seconds == round(32.5 * 1609.344 / 13)
    assert brief.start_time == brief.end_time == pd.Timestamp("2020-05-14 00:05")
    assert (brief.end_latitude, brief.end_longitude) == (38.5, -99.5)
    assert pd.isna(brief.rating)
    assert "1 of 3 tornadoes with no position (first on line 5)" in reports.attrs["notes"][0]


@pytest.mark.parametrize(
    ("end", "expected", "estimated"),
    [
        ("2020-05-04,00:20:00", "06:20", False),
        (",", "06:10:38", True),
        ("2020-05-03,23:50:00", "06:10:38", True),
        ("2020-05-03,23:40:00", "06:10:38", True),
    ],
)
def test_spcs_end_time_is_used_where_it_is_possible(saved, end, expected, estimated):
    row = f"1,2020,5,3,,23:50:00,3,OK,1,35,-97,35.1,-97,10,100,1,1,1,{end}"
    report = data.read_reports(saved(SPC_HEADER.replace("\n", ",edat,etime\n") + row)).iloc[0]
    assert report["end_time"] == pd.Timestamp(f"2020-05-04 {expected}")
    assert report["end_is_estimated"] == estimated


def test_a_states_segment_stands_for_a_tornado_that_began_elsewhere(saved):
    header, _, segment, *_ = SPC.splitlines(keepends=True)
    assert data.read_reports(saved(header + segment))["end_latitude"].tolist() == [35.2]


@pytest.mark.parametrize("zone", ["UNK", "CSC", "", "SST"])
def test_a_stray_zone_costs_only_its_own_row(saved, zone):
    reports = data.read_reports(
        saved(EVENTS + f"198005,4,1800,198005,4,1800,Tornado,{zone},36,-98,,")
    )
    assert reports["start_time"].astype(str).tolist() == [
        "1980-05-02 00:00:00",
        "1980-05-02 23:00:00",
    ]
    assert reports["end_is_estimated"].tolist() == [False, True]  # No tornado goes 22 km at once.
    (doubt,) = reports.attrs["doubts"]
    assert doubt.earliest <= pd.Timestamp("1980-05-04 18:00")
    assert doubt.latest >= pd.Timestamp("1980-05-05 01:00")
    assert (
        "1 of 3 tornadoes with an unknown time zone (first on line 5)" in reports.attrs["notes"][0]
    )


def test_the_year_1974_keeps_all_but_its_one_stray_row(real):
    reports = data.read_reports(real("reports/StormEvents_details_d1974.csv.gz"))
    assert len(reports) == 1119
    assert [doubt.latitude for doubt in reports.attrs["doubts"]] == [39.45]


def test_the_bridge_creek_f5_is_on_the_ground_at_2356(spc):
    when = pd.Timestamp("1999-05-03 23:56")
    (f5,) = spc[(spc.rating == 5) & (spc.start_time < when) & (spc.end_time > when)].itertuples()
    assert (f5.start_time, f5.start_latitude) == (pd.Timestamp("1999-05-03 23:26"), 35.13)


def test_storm_events_agrees_with_spc_on_when_tornadoes_began(spc, real):
    events = data.read_reports(real("reports/stormevents_oklahoma_tornadoes_2000_2021.csv"))
    assert len(events) == 47
    assert events["start_time"].isin(spc["start_time"]).mean() > 0.7  # The rest enter the county.
    newalla = events[events["start_time"] == "2005-04-11 01:30"].iloc[0]
    assert (newalla["end_time"], newalla["rating"]) == (pd.Timestamp("2005-04-11 01:44"), 1)


def test_the_map_tells_apart_the_states_that_spc_names(spc):
    from hookecho.data.tables.states import state_at

    found = pd.Series(state_at(spc["start_latitude"], spc["start_longitude"]), spc["state"])
    found = found.drop(["AK", "HI", "PR", "VI", "DC"])
    usual = found.groupby("state").agg(lambda numbers: numbers.mode()[0])
    assert usual.nunique() == 48
    assert (found == usual[found.index]).mean() > 0.96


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
    ("text", "message"),
    [
        (TRACKS, "is not an SPC tornado table"),
        (SPC_HEADER, "holds no tornado"),
        (SPC.replace("38.5", "north"), "line 4: the start_latitude 'north'"),
        (SPC.replace(",5,14,", ",2,30,"), "line 4: .* not a day"),
        (SPC.replace("OK,4", "OK,60"), "wind or hail"),
        (SPC.encode("utf-16"), "UTF-8"),
        (EVENTS.replace("CST", "UNK").replace("ESt", "UNK"), "line 2: the time zone isn't known"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(saved, text, message):
    with pytest.raises(core.HookechoError, match=f"table.csv: .*{message}"):
        data.read_reports(saved(text))
