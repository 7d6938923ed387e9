import numpy as np
import pandas as pd
import pytest

from hookecho import core
from hookecho.data.tables.stations import read_positions, read_series
from tests.data.tables.examples import GAUGES


@pytest.mark.parametrize(
    "text",
    [
        GAUGES,
        "Levels, in cm\n\n" + GAUGES.replace(",", ";").replace(".", ",") + "\n;;\nTotal;1;2",
        "date,a,b\n30/01/90,1.5,200\n31/01/90,,210\n01/02/90,-3,-999",
        GAUGES + "1990-01-30,1.5,200",
        GAUGES.replace("b\n", "b\n,m,cm\n"),
        GAUGES.replace("b\n", "b\n,-,-\n"),
        "# date a b\n19900130 1.5 200\n19900131 NaN 210\n19900201 -3 9999",
        "a,b,date\n1.5,200,1990-01-30\n,210,1990-01-31\n-3,-9999,1990-02-01\nTotal,1,",
        ",date,a,b\n0,1990-01-30,1.5,200\n1,1990-01-31,,210\n2,1990-02-01,-3,-9999\n",
        "note,date,a,b\nmean of 2,1990-01-30,1.5,200\n,1990-01-31,,210\n,1990-02-01,-3,\n",
        "date,time,a,b\n1990-01-30,7:00,1.5,200\n1990-01-31,7:00,,210\n1990-02-01,8:00,-3,\n",
    ],
)
def test_a_table_of_gauges_however_it_is_saved(saved, text):
    table = read_series(saved(text))
    assert table.index.strftime("%Y%m%d").tolist() == ["19900130", "19900131", "19900201"]
    assert table.columns.tolist() == ["a", "b"]
    np.testing.assert_array_equal(table, [[1.5, 200], [np.nan, 210], [-3, np.nan]])


@pytest.mark.parametrize("code", [-99, -99.9, -99.99, -999, -999.9, 999, 999.9, 9999, -8888, 32767])
def test_a_code_is_a_gap_but_a_river_may_pass_through_its_value(saved, code):
    days = pd.date_range("1990-01-01", periods=400, name="time")
    levels = pd.DataFrame({"low": np.arange(400.0) - 200, "high": np.arange(400.0) + 9700}, days)
    levels.iloc[[0, 380, 381, 382], 0] = np.nan
    table = read_series(saved(levels.fillna(code).to_csv()))
    assert {-99, 99, 9999} <= set(levels.to_numpy().ravel())
    np.testing.assert_array_equal(table, levels)


def test_real_levels_with_coded_gaps_are_the_same_levels(real, saved):
    levels = pd.read_csv(real("river/amur_levels_cm.csv"), index_col=0).iloc[:, 9:]
    assert (levels == -99).sum().sum() > 200  # These are true levels.
    codes = dict(zip(levels, [-999, -99.9, 9999] * 5, strict=True))
    np.testing.assert_array_equal(read_series(saved(levels.fillna(codes).to_csv())), levels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,a\n01/02/1990,1\n01/03/1990,2", "2: the date '01/02/1990' may be day first"),
        (GAUGES + "1990-01-30,2,2", "line 5: the date '1990-01-30' comes twice"),
        (GAUGES + "1990-02-02,2", "line 5: has 2 values under 3"),
        (GAUGES.replace("a,b", "a,a"), "two columns are headed 'a'"),
        ("date;a\n1990-01-01;998\n1990-01-02;1.004", "thousands or decimals"),
    ],
)
def test_an_ambiguous_table_names_the_cause(saved, text, message):
    with pytest.raises(core.HookechoError, match=message):
        read_series(saved(text))


def test_remarks_are_no_station_and_positions_come_in_any_order(saved):
    levels = read_series(saved("date,a,Remarks\n1990-01-30,4,checked\n1990-01-31,5,"))
    assert levels.to_dict("list") == {"a": [4, 5]}
    places = read_positions(saved("lon,lat,river,gauge\n124,53.5,Amur,g1"))
    assert places.loc["g1"].tolist() == [53.5, 124]
    places = read_positions(saved("name,lat,lon\nSource bleue,47,-99.9\n007,1,2\nTotal,48,-97.9"))
    assert places["longitude"].to_dict() == {"Source bleue": -99.9, "007": 2}
