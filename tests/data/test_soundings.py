import contextlib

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
        ("", "is not a sounding"),
        (TABLE.replace(" (kt)", ""), "'speed' has no units"),
        (TABLE.replace("temperature (C)", "temperature (K)"), "line 2: a temperature of 25.5 K"),
        (TABLE.replace("(hPa)", "(Pa)"), "check the pressure's units"),
        (TABLE.replace("height (m)", "height (ft)"), "line 3: the height doesn't fit"),
        (TABLE.replace("17.0", "17.O"), "line 3: '17.O' is not a number"),
        ("\n".join([HEADER, *ROWS, *ROWS]), "line 7: a second sounding"),
        ("%RAW%\n" + "\n".join(ROWS), "cut short"),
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


def test_a_saved_wyoming_page_and_a_chosen_hour(real):
    text = real("soundings/may4_sounding.txt").read_text()
    page = (
        f"<HTML><H2>72357 OUN Norman Observations at 00Z 04 May 1999</H2>\n<PRE>\n{text}</PRE>"
        "<H3>Station information and sounding indices</H3><PRE>\n 1000 hPa to 500 hPa thickness: 5677.00"
    )
    assert parse(page).source == "mine.csv (OUN 1999-05-04 00:00Z)"
    xr.testing.assert_equal(parse(page), parse(text))
    hours = real("soundings/rap_oun.buf")
    assert data.read_sounding(hours, "2018-12-20T01:00").time == "2018-12-20 01:00Z"
    with pytest.raises(core.HookechoError, match="its times run from 2018-12-19T04:00"):
        data.read_sounding(hours, "2019-01-01")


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
