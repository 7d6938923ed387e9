import numpy as np
import pandas as pd
import pytest

from hookecho import core
from hookecho.data.tables.tracks import read_tracks
from tests.data.tables.examples import TRACKS


@pytest.mark.parametrize(
    "head",
    [
        "track,time (CST),latitude,longitude,u (kn),v (kn)",
        "Storm ID,time_cst,lat_deg,lon,u_kt,v_kt",
        "track,time,lat,lon,u,v\n,CST,degrees_north,degrees_east,knots,knots",
    ],
)
def test_headings_give_the_zone_and_the_units_and_a_name_may_start_with_a_hash(saved, head):
    rows = "\n#7,2013-05-20 19:30,35,-97,36,-18\nMean,2013-05-20 19:30,36,-97,-99.9,M\n# done"
    tracks = read_tracks(saved(head + rows))
    assert tracks["track"].tolist() == ["20130521T0130-#7", "20130521T0130-Mean"]
    assert (tracks["time"] == pd.Timestamp("2013-05-21 01:30")).all()
    motions = tracks[["motion_u", "motion_v"]]
    np.testing.assert_allclose(motions, [[18.52, -9.26], [np.nan] * 2])  # A knot is 1852 m an hour.


@pytest.mark.parametrize(
    "text",
    [
        "track,date,time,tz,lat,lon\nA,2011-04-27,15:05,CDT,33.5,-87.5",
        "track,time,lat,lon (°W)\nA,2011-04-27 20:05,33.5,87.5",
        "track,time,lat,lon\nA,2011-04-27 20:05,33.5°N,87.5 W",
        "track time lat lon\nA 2011-04-27T20:05 33.5 272.5",
        TRACKS + "# B,2011-04-27 20:05,34,-88",
    ],
)
def test_other_spellings_give_the_same_track(saved, text):
    pd.testing.assert_frame_equal(read_tracks(saved(text)), read_tracks(saved(TRACKS)))


@pytest.mark.parametrize("number", ["1012", "1012.0", '"1,012"', "1\xa0012"])
def test_a_storms_number_survives_a_spreadsheet(saved, number):
    assert read_tracks(saved(TRACKS.replace("A", number)))["track"][0] == "20110427T2005-1012"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRACKS.replace("2011-04-27", "04/05/2011"), "line 2: .* day first or month"),
        (TRACKS.replace(" 20:05", ""), "line 2: .* no date and time"),
        (TRACKS.replace("2011-04-27 ", ""), "line 2: the time '20:05'"),
        (TRACKS.replace("33.5", "33,5"), "line 2: has 5 values under 4"),
        (TRACKS + "B,2011-04-27 20:05,33", "line 3: has 3 values under 4"),
        (TRACKS + "B;2011-04-27 20:05;33;-87", "line 3: has 1 values under 4"),
        (TRACKS + "#B,2011-04-27 20:05,33,-87", "line 3: .* a name or a comment"),
        (TRACKS + "A,2011-04-27 20:05,35,-87", "line 3: .* two places"),
        (TRACKS + '"B,2011-04-27 20:05,35,-87', "never closed"),
        ("track,time,lat,lon,u (fpf),v\nA,2011-04-27 20:05,33,-87,1,1", "no known unit of speed"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(saved, text, message):
    with pytest.raises(core.HookechoError, match=f"table.csv: .*{message}"):
        read_tracks(saved(text))
