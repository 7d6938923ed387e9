"""The rules that every table shares."""

import gzip

import numpy as np
import pandas as pd
import pytest

from hookecho import core, data
from hookecho.data.tables import cells, reader, times
from hookecho.data.tables.stations import read_positions, read_series
from hookecho.data.tables.tracks import read_tracks
from tests.data.tables.examples import GAUGES, SPC, TRACKS

NAN = np.nan


def column(*texts, heading=""):
    found = pd.Series(texts, range(2, len(texts) + 2), object, "x")
    found.attrs = {"headings": {"x": heading}}
    return found


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (data.read_reports, SPC.replace("OK", "Añ")),
        (read_tracks, TRACKS.replace("A", "Å")),
        (read_series, "\n" + GAUGES.replace(",a,", ",Köln,")),
        (read_positions, "gauge,lat,lon\nKöln,50.9,7"),
    ],
)
def test_windows_1252_is_refused_with_its_line_and_the_fix(saved, read, text):
    assert len(read(saved(text)))
    with pytest.raises(core.HookechoError, match=r"table\.csv: line 2: .*save it again as UTF-8"):
        read(saved(text.encode("cp1252")))


@pytest.mark.parametrize(
    ("texts", "bounds", "expected"),
    [
        (["1,234.5", "1.234,5", "1 234,5", "1'234.5", "−2"], (), [1234.5] * 4 + [-2]),
        (["1,234", "2.5"], (), [1234, 2.5]),
        (["1.234", "2,5"], (), [1234, 2.5]),
        (["1,234", "2,5"], (), [1.234, 2.5]),
        (["1.234", "1.250"], (), [1.234, 1.25]),
        (["1.234.567", "1.000"], (), [1234567, 1000]),
        (["35,123"], (-90, 90), [35.123]),
        (["1.013", "850"], (100, 1100), [1013, 850]),
        (["", "n/a", "M", "///", "-999", "-9999.0", "1e20", "-32768", "99999"], (), [NAN] * 9),
        (["-99.9", "999.9"], (-180, 360), [-99.9, NAN]),
    ],
)
def test_numbers(texts, bounds, expected):
    np.testing.assert_array_equal(cells.numbers(column(*texts), *bounds, optional=True), expected)


@pytest.mark.parametrize("texts", [["1,234"], ["998", "1.004"]])
def test_thousands_that_could_be_decimals_are_refused(texts):
    with pytest.raises(core.HookechoError, match="thousands or decimals"):
        cells.numbers(column(*texts))


@pytest.mark.parametrize(
    ("texts", "heading", "expected"),
    [
        (["01/01/70"], "", ["1970-01-01"]),
        (["31/12/99", "01/01/00"], "", ["1999-12-31", "2000-01-01"]),
        (["12/31/68", "01/02/05"], "", ["1968-12-31", "2005-01-02"]),
        (
            [f"13.01.{y}" for y in range(15, 65, 10)],
            "",
            [f"19{y}-01-13" for y in range(15, 65, 10)],
        ),
        (["21-APR-74", "Jan 3, 1990"], "", ["1974-04-21", "1990-01-03"]),
        (["70-01-02"], "", ["1970-01-02"]),
        (["19790101", "2024/1/31"], "", ["1979-01-01", "2024-01-31"]),
        (["01/02/1990"], "date (dd/mm/yyyy)", ["1990-02-01"]),
        (["1990-01-30T07:00+10:00"], "", ["1990-01-30 07:00"]),
        (["1990-01-30 07:00", "1990-01-30 13:00"], "CET", ["1990-01-30 06:00", "1990-01-30 12:00"]),
    ],
)
def test_dates(texts, heading, expected):
    assert times.dates(column(*texts, heading=heading)).tolist() == list(
        map(pd.Timestamp, expected)
    )


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        ("27/04/2011 20:05", ""),
        ("4/27/2011 8:05 PM", ""),
        ("4/27/11 20:05", "time (ISO or not)"),
        ("2011-04-27T15:05-05:00", ""),
        ("27 Apr 2011 20:05", ""),
        ("Wed, 27 Apr 2011 20:05:00 GMT", ""),
        ("201104272005", ""),
        ("20110427T200500Z", "time (CDT)"),
        ("2011-04-27 20:05:00.000", "DateTime"),
        ("2011-04-27 15:05 CDT", ""),
        ("2011-04-27 15:05", "time_cdt"),
        ("2011-04-27 15:05", "local time (UTC-5)"),
        ("2011-04-27 15:05", "time (UTC−05:00)"),
        ("2011-04-27 15:05", "time [America/Chicago]"),
        ("2011-04-28 01:35", "time (+05:30)"),
    ],
)
def test_times_may_be_spelt_in_any_clear_way(text, heading):
    assert times.times(column(text, heading=heading)).item() == pd.Timestamp("2011-04-27 20:05")


@pytest.mark.parametrize(
    ("texts", "heading", "message"),
    [
        (["04/05/2011 20:05"], "", "day first or month first"),
        (["13/01/2011 20:05", "01/13/2011 20:05"], "", "line 3: .*can't be read"),
        (["13-04-21 20:05"], "", "year first or last"),
        (["13/04/21 20:05", "13/04/22 20:05"], "", "year first or last"),
        (["2011-02-30 20:05"], "", "can't be read"),
        (["2011-04-27 20:05"], "time (local)", "unknown time zone 'local'"),
        (["2011-04-27 20:05"], "time (IST)", "unknown time zone 'IST'"),
        (["2011-04-27 20:05"], "time (BRT)", "unknown time zone 'BRT'"),
        (["2011-04-27 20:05 XYZ"], "", "unknown time zone 'XYZ'"),
        (["2011-11-06 01:30"], "time (America/Chicago)", "change of the clocks"),
    ],
)
def test_a_doubtful_time_is_refused(texts, heading, message):
    with pytest.raises(core.HookechoError, match=message):
        times.times(column(*texts, heading=heading))


def test_rows_keep_their_line_numbers_and_their_text():
    lines = ["Title", "a;b;c", ";(m);-", 'x;1;"two', 'lines"', "", "# note", "'s-H;2;", "Total;3;"]
    (header,) = reader.find_headers(lines, lambda names: names[:2] == ["a", "b"])
    rows = reader.read_rows(lines, header, {"a": 0, "c": 2})
    assert header.heading(1) == "b (m)"
    assert rows.to_dict("index") == {4: {"a": "x", "c": "two\nlines"}, 8: {"a": "'s-H", "c": ""}}


def test_a_blank_cell_between_spaces_is_found_by_its_place():
    lines = ["   PRES   HGHT   TEMP", "    hPa      m      C", "-" * 21, " 1000.0          21.5"]
    (header,) = reader.find_headers(lines, lambda names: "PRES" in names)
    assert reader.read_rows(lines, header, {"z": 1, "t": 2}).loc[4].tolist() == ["", "21.5"]


def test_a_table_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(reader, "LARGEST_TABLE", 1_000_000)
    with pytest.raises(core.HookechoError, match="over 1 MB"):
        data.read_reports(saved(gzip.compress(SPC.encode() * 5000)))


def test_a_spreadsheets_error_in_the_first_column_is_no_comment(saved):
    sounding = "pressure (hPa),temperature (C)\n#DIV/0!,25\n900,20\n850,17\n700,8\n"
    with pytest.raises(core.HookechoError, match="line 2: the pressure '#DIV/0!'"):
        data.read_sounding(saved(sounding))
