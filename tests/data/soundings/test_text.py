import contextlib
import re
import zipfile

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from hookecho import core, data
from hookecho.data.soundings.read import parse_sounding

HEADER = "pressure (hPa),height (m),temperature (C),dewpoint (C),direction (deg),speed (kt)"
ROWS = [
    "970.5,350,25.5,20.0,180,10",
    "850.0,1500,17.0,12.5,225,30",
    "700.0,3130,7.5,-5.0,270,40",
    "500.0,5800,-12.0,-25.0,270,50",
    "300.0,9500,-40.0,-50.0,270,70",
]
TABLE = "\n".join([HEADER, *ROWS])


def parse(text, **options):
    return parse_sounding(text.encode(), "mine.csv", **options)


def test_a_table_comes_out_in_si_above_ground():
    surface, top = (parse(TABLE).isel(level=k).to_pandas().tolist() for k in (0, -1))
    assert surface == pytest.approx([97050, 0, 298.65, 293.15, 0, 5.1444], abs=1e-3)
    assert top == pytest.approx([30000, 9150, 233.15, 223.15, 36.011, 0], abs=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t").upper(),
        TABLE.replace(",", "   "),
        "\ufeff" + TABLE.replace("\n", "\r\n,,,,,\r\n"),
        "Launch 3, pressure and temperature\n\n" + TABLE + "\nSource: our own sonde",
        "\n".join([HEADER, *ROWS[::-1]]),
        "\n".join([HEADER, "1000,90,,,,", ROWS[0], *ROWS]),
        "\n".join([HEADER, *ROWS[:3], HEADER, *ROWS[3:]]),
        "\n".join(["P,Z,T,Td,WDIR,WSPD", "mb,m,°C,°C,°,knots", *ROWS]),
        "\n".join(["# p_hPa,z_m,TMPC,DWPC,DRCT,SKNT", *ROWS]),
        "%TITLE%\n%RAW%\n" + "\n".join(ROWS) + "\n%END%",
    ],
)
def test_other_ways_of_saving_it_read_the_same(text):
    xr.testing.assert_allclose(parse(text), parse(TABLE))


def test_other_quantities_and_units():
    profile = parse(
        "p [Pa];T [K];RH [%];u [m/s];v [m/s]\n1e5;280;100;1;2\n9e4;280;50;3;4\n8e4;280;;;"
    )
    assert profile.dewpoint.values[:2] == pytest.approx([280, 270.3], abs=0.1)
    assert profile.height[2] == pytest.approx(287.05 * 280 / 9.807 * np.log(1.25), rel=0.005)
    assert np.isnan(profile.u_wind[2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("Dear colleague", "is not a sounding"),
        (TABLE.replace(" (kt)", ""), "'speed' has no units"),
        (TABLE.replace("temperature (C)", "temperature (K)"), "line 2: a temperature of 25.5 K"),
        (TABLE.replace("(hPa)", "(Pa)"), "check the pressure's units"),
        (TABLE.replace("height (m)", "height (ft)"), "line 3: the height doesn't fit"),
        (TABLE.replace("17.0", "17.O"), "line 3: the temperature '17.O' is not a number"),
        ("\n".join([HEADER, *ROWS, *ROWS]), "line 7: a second sounding"),
        (TABLE.replace("17.0", "-88.8"), "line 3: the temperature is impossibly far below"),
        ("%RAW%\n" + "\n".join(ROWS), "cut short"),
        ("#USM00072357 1999 05 04 00 2302   50 ncdc6301", "announces 50 levels, but 0 follow"),
        ("1000 300 14\n500 301 14 0 0\n100 302 14 0 0", "line 3: input_sounding needs a rising"),
        ("AR2V0006.001", "is a radar file"),
        ("GRIB", "is a grid of model output"),
        ("%PDF-1.4", "is a picture"),
        pytest.param("x" * 5_000_001, "too large", id="oversized"),
    ],
)
def test_a_bad_file_gets_its_name_and_the_cause(text, message):
    with pytest.raises(core.HookechoError, match=rf"^mine\.csv: .*{message}"):
        parse(text)


@pytest.mark.parametrize(
    ("name", "surface"),
    [
        ("99050323f0.okc", (958.62, 23.33, 20.09, 9.05)),
        ("99050400.OUN", (959.0, 26.7, 20.0, 8.99)),
        ("may4_sounding.txt", (959.0, 22.2, 19.0, 9.26)),
        ("wyoming_OUN_1999050400.csv", (959.0, 22.2, 19.0, 9.3)),
        ("rap_oun.buf", (971.6, 7.14, 4.78, 3.33)),
        ("san-op40-1.txt", (1003.1, 13.8, -5.0, 3.6)),
    ],
)
def test_real_files(real, name, surface):
    profile = data.read_sounding(real(f"soundings/{name}"))
    p, height, t, td, u, v = profile.isel(level=0).to_pandas()
    assert (p / 100, t - 273.15, td - 273.15, np.hypot(u, v), height) == pytest.approx(
        (*surface, 0), abs=0.01
    )
    assert (np.diff(profile.pressure) < 0).all()
    assert (np.diff(profile.height) > 0).all()


def test_a_chosen_hour(real):
    hours = real("soundings/rap_oun.buf")
    assert data.read_sounding(hours, "2018-12-20T01:00").time == "2018-12-20 01:00Z"
    with pytest.raises(core.HookechoError, match="its times run from 2018-12-19T04:00"):
        data.read_sounding(hours, "2018-12-20T02:00")


def test_a_year_of_two_digits_is_not_in_the_future():
    text = "%TITLE%\n OKC 570403/0000\n%RAW%\n" + "\n".join(ROWS) + "\n%END%"
    assert parse(text).time == "1957-04-03 00:00Z"


def wyoming_list(speed_heading="SKNT", speed_unit="knot"):
    rows = [
        ["PRES", "HGHT", "TEMP", "DWPT", "DRCT", speed_heading],
        ["hPa", "m", "C", "C", "deg", speed_unit],
        ["1000.0", "90"],
        *(row.split(",") for row in ROWS),
    ]
    lines = ["".join(f"{cell:>7}" for cell in row) for row in rows]
    return "\n".join(["<PRE>", "-" * 42, *lines[:2], "-" * 42, *lines[2:], "</PRE>"])


def former_page(hour):
    return (
        f"<H2>72357 OUN Norman Observations at {hour}Z 04 May 1999</H2>\n{wyoming_list()}"
        "<H3>Station information and sounding indices</H3><PRE>\n"
        "  Temp [K] of the Lifted Condensation Level: 290.20\n"
        "  1000 hPa to 500 hPa thickness: 5677.00\n</PRE>\n"
    )


@pytest.mark.parametrize("tags", [r"(?!)", r"<[^>]*>"], ids=["saved", "pasted"])
def test_wyomings_former_pages(tags):
    page = re.sub(tags, "", former_page("00") + former_page("12").replace("25.5", "21.5"))
    assert parse(page).source == "mine.csv, first of 2 (OUN 1999-05-04 00:00Z)"
    xr.testing.assert_equal(parse(page), parse(TABLE))
    assert parse(page, time="1999-05-04T12:00").temperature[0] == pytest.approx(294.65)


def test_wyomings_current_page():
    profile = parse(
        "<H1>Observations for Station 72357 at 18 UTC 20 May 2013</H1>\n<H3>NORMAN, OK., USA</H3>\n"
        f"{wyoming_list('SPED', 'm/s')}\n<H3>Sounding Indices</H3><TABLE>\n"
        "<TR><TD>LCLT</TD> <TD>Temperature at LCL pressure</TD> <TD>290.2</TD></TR></TABLE>"
    )
    assert profile.source == "mine.csv (72357 2013-05-20 18:00Z)"
    xr.testing.assert_equal(profile, parse(TABLE.replace("(kt)", "(m/s)")))


def test_a_launch_answers_to_its_nominal_time(real):
    path = real("soundings/wyoming_OUN_1999050400.csv")
    assert data.read_sounding(path, "1999-05-04T00:00").time == "1999-05-03 23:02Z"
    with pytest.raises(core.HookechoError, match="has no sounding at 1999-05-04T12"):
        data.read_sounding(path, "1999-05-04T12:00")


@pytest.mark.parametrize("code", ["-99", "-99.0", "-999", "-9999", "99.9", "999.9", "9999", "M"])
def test_a_code_for_missing_is_interpolated_over(code):
    temperature = parse(TABLE.replace("17.0", code)).temperature[1]
    share = np.log(970.5 / 850) / np.log(970.5 / 700)
    assert temperature == pytest.approx(298.65 - 18 * share)


def test_a_surface_without_a_pressure_is_still_the_surface():
    profile = parse(TABLE.replace("970.5", ""))
    assert (profile.pressure[0], profile.height[1]) == pytest.approx((97_050, 1150), rel=0.002)


def test_a_doubtful_date_matters_only_if_a_time_is_asked_for():
    dated = "\n".join([f"time,{HEADER}", *(f"03/05/1999 23:02,{row}" for row in ROWS)])
    xr.testing.assert_identical(parse(dated), parse(TABLE))
    with pytest.raises(core.HookechoError, match="may be day first or month first"):
        parse(dated, time="1999-05-04T00:00")


def test_a_time_on_its_first_row_sets_a_launch_apart():
    launches = [f"2013-05-20 {hour}:00 CDT," + "\n,".join(ROWS) for hour in ("07", "13")]
    profile = parse("\n".join([f"time,{HEADER}", *launches]), time="2013-05-20T18:00")
    assert profile.time == "2013-05-20 18:00Z"
    xr.testing.assert_equal(profile, parse(TABLE))


def test_nines_that_can_be_real_are_kept():
    profile = parse("p (hPa),z (m),T (C),RH (%)\n999.9,99,9.9,99.9\n896,999,5,50\n700,3000,-9.9,9")
    assert profile.pressure[0] == pytest.approx(99_990)
    assert profile.height[1] == pytest.approx(900)
    assert profile.temperature.values[[0, 2]] == pytest.approx([283.05, 263.25])


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_the_descent_is_left_out(order):
    def leg(heights, dryness):
        return [
            f"{970 * np.exp(-z / 8e3):.1f},{25 - z / 160},{25 - z / 160 - dryness}" for z in heights
        ]

    header = "p (hPa),T (C),Td (C)"
    ascent = leg(range(0, 12_001, 100), 3)
    flight = ascent + leg(range(11_900, 30, -230), 15)
    xr.testing.assert_equal(
        parse("\n".join([header, *flight[::order]])), parse("\n".join([header, *ascent]))
    )


def igra(hour, surface=255):
    """Level type, Pa, m, and tenths of °C, %, K of depression, then degrees and tenths of m/s."""
    none = -9999
    levels = [
        (10, 100_000, 90, 270, none, 50, none, none),
        (21, 97_050, 350, surface, none, 55, 180, 50),
        (10, 85_000, 1500, 170, 1000, none, none, none),
        (10, 70_000, 3130, -8888, none, none, 270, 200),
        (10, 50_000, 5800, -120, none, 130, 270, 250),
        *[(20, 50_000 - 1000 * k, none, -120 - 12 * k, none, 130, 270, 250) for k in range(1, 9)],
        (30, none, 900, none, none, none, 90, 150),
    ]
    layout = "{} -9999 {:6d}B{:5d}B{:5d}B{:5d} {:5d} {:5d} {:5d} \n"
    header = (
        f"#USM00072357 1999 05 04 {hour} 2302 {len(levels):4d} ncdc6301 ncdc6301  351808  -974378"
    )
    return header + "\n" + "".join(layout.format(*level) for level in levels)


def test_igra(tmp_path):
    with zipfile.ZipFile(tmp_path / "station.zip", "w") as archive:
        archive.writestr("station.txt", igra("00", surface=200) + igra("12"))
    profile = data.read_sounding(tmp_path / "station.zip", "1999-05-04T12:00")
    assert profile.source == "station.zip (USM00072357 1999-05-04 12:00Z)"
    surface = profile.isel(level=0).to_pandas().tolist()
    assert surface == pytest.approx([97_050, 0, 298.65, 293.15, 0, 5], abs=1e-6)
    # A level with only a wind, one with only relative humidity, and a removed temperature.
    assert (profile.height[1], profile.u_wind[1]) == pytest.approx((550, -15))
    assert profile.dewpoint[2] == pytest.approx(290.15, abs=0.01)
    assert 273 < profile.temperature[3] < 283


def test_igra_is_scanned_beyond_the_limit_on_other_text(monkeypatch):
    monkeypatch.setattr("hookecho.data.soundings.read.LARGEST_FILE", 1000)
    years = igra("00", surface=200) + igra("06") + igra("12")
    for hour in ("06", "12"):
        xr.testing.assert_equal(parse(years, time=f"1999-05-04T{hour}:00"), parse(igra(hour)))
    with pytest.raises(core.HookechoError, match="choose one with --sounding-time"):
        parse(years)


def test_input_sounding():
    """Dry air of one potential temperature cools by g / cp, and its pressure has a closed form."""
    heights = np.arange(100.0, 8000, 500)
    rows = [f"{z:10.2f} 3.0D+02 0.0 {2 + z / 200} -1.0" for z in heights]
    profile = parse("\n".join(["1000.0 300.0 0.0", *rows]))
    np.testing.assert_allclose(profile.height, [0, *heights], atol=0.1)
    np.testing.assert_allclose(profile.temperature, 300 - 0.009761 * profile.height, atol=0.01)
    np.testing.assert_allclose(profile.pressure, 1e5 * (profile.temperature / 300) ** 3.5)
    np.testing.assert_allclose(profile.u_wind, 2 + profile.height / 200, atol=1e-3)
    moist = parse("\n".join(["1000.0 300.0 14.0", *rows]))
    assert moist.dewpoint[0] == pytest.approx(292.3, abs=0.1)


@settings(max_examples=150)
@given(
    name=st.sampled_from(["99050400.OUN", "may4_sounding.txt", "rap_oun.buf", "san-op40-1.txt"]),
    cuts=st.lists(
        st.tuples(st.integers(0, 2500), st.integers(0, 90), st.text(" \n,.-09eE%=", max_size=5)),
        max_size=4,
    ),
)
def test_damaged_files_read_soundly_or_are_refused(real, name, cuts):
    text = real(f"soundings/{name}").read_text()[:6000]
    for start, length, filler in cuts:
        text = text[:start] + filler + text[start + length :]
    with contextlib.suppress(core.HookechoError):
        profile = parse(text)
        assert (np.diff(profile.height) > 0).all()
        assert np.isfinite(profile.temperature).all()


def test_text_that_is_not_utf8_is_refused():
    with pytest.raises(core.HookechoError, match="line 1: is not UTF-8"):
        parse_sounding(TABLE.replace("(C)", "(°C)").encode("cp1252"), "mine.csv")
