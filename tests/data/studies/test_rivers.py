"""Users' tables of rivers with tributaries."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hookecho import core, data
from hookecho.data.simulator.river import BASIN_TARGET, simulate_basin
from hookecho.data.tables.stations import read_links, read_positions

LINKS = """gauge,lat,lon,downstream,distance (km)
Top,48,10,Middle,90
Middle,48,11,Town,95
Town,48,12,Mouth,80
Mouth,48,13,,
Brook,47,11.9,Town,130
"""


@pytest.fixture
def river(tmp_path):
    """Return a function that reads a study of these gauges, with a changed table of links."""
    days = pd.date_range("1990-01-01", periods=1200)
    values = np.random.default_rng(0).integers(100, 900, (1200, 5))
    names = ["Top", "Middle", "Town", "Mouth", "Brook"]
    pd.DataFrame(values, days, names).to_csv(tmp_path / "levels.csv")

    def read(text=LINKS, **changes):
        table = tmp_path / "gauges.csv"
        table.write_text(text)
        gauges = {"file": tmp_path / "levels.csv", "target": "Town"}
        gauges |= {"network": table, "positions": table} | changes
        return data.read_study("river-linear", gauges=gauges, test_years=[], draws=1)

    return read


@pytest.mark.parametrize(
    "text",
    [
        LINKS,
        LINKS.replace(",", ";").replace("distance (km)", "Distance_km"),
        LINKS.replace("Mouth,48,13,,", "Mouth,48,13,0,0"),
        LINKS.replace("Mouth,48,13,,", "Mouth,48,13,NA,NA").replace(",Town,", ",town,"),
        LINKS.replace("Mouth,48,13,,", "Mouth,48,13"),
    ],
)
def test_links_however_they_are_saved(river, text):
    study = river(text)
    assert study.task.levels["downstream"].values.tolist() == [1, 2, 3, -1, 2]
    np.testing.assert_array_equal(study.task.levels["reach"], [90, 95, 80, np.nan, 130])
    assert [each.name for each in study.variants] == ["sample 1", "2 upstream", "1 downstream"]


def test_reaches_are_times_distances_or_straight_lines_and_pass_unused_gauges(river, tmp_path):
    in_days = river(LINKS.replace("distance (km)", "travel time (days)"), positions=None)
    assert in_days.task.levels["reach"][0] == 90 * 24
    straight = river(LINKS.replace("distance (km)", "area")).task.levels["reach"]
    assert straight[0] == pytest.approx(111.2 * np.cos(np.radians(48)), rel=1e-3)
    fewer = river(use=["Town", "Top", "Mouth"]).task.levels
    assert fewer["downstream"].values.tolist() == [2, 0, -1]
    assert fewer["reach"][1] == 90 + 95
    no_last_row = river(LINKS.replace("Mouth,48,13,,\n", ""), positions=None).task.levels
    assert no_last_row["downstream"].values.tolist() == [1, 2, 3, -1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Middle,90", "Midle,90", "Top flows to 'Midle', which is no gauge"),
        ("13,,", "13,Top,300", "runs in a loop"),
        ("Town,130", "Top,30", "Brook is said to be 30 km above Top, but .* 181 km apart"),
        ("Town,130", "Town,", "line 6: .* must be above 0"),
        ("Town,130\n", "Town,130\nBrook,47,11.9,Mouth,200\n", "flows to only one other"),
        ("downstream", "river", "a column `downstream`"),
        ("(km)", "(m)", "is said to be"),
    ],
)
def test_links_that_cant_be_right_are_refused(river, old, new, message):
    with pytest.raises(core.HookechoError, match=rf"gauges\.csv: .*{message}"):
        river(LINKS.replace(old, new))


def test_distances_to_the_mouth_are_not_taken_for_reaches(river):
    text = LINKS.replace(",90", ",2265").replace(",95", ",2175").replace(",80", ",2080")
    with pytest.raises(core.HookechoError, match="not to the river's mouth"):
        river(text)


def test_an_order_that_the_positions_contradict_is_refused(river):
    with pytest.raises(core.HookechoError, match="Mouth follows Top, but lies 223 km away"):
        river(network=None, use=["Brook", "Town", "Middle", "Top", "Mouth"])
    # Brook lies just above Town, and so too close to it for a jump.
    with pytest.raises(core.HookechoError, match="22 km backwards from Town to Brook"):
        river(
            LINKS.replace("47,11.9", "48,11.7")
            .replace("48,11,", "48,10.5,")
            .replace("48,13", "48,14"),
            network=None,
            use=["Top", "Middle", "Town", "Brook", "Mouth"],
        )


def test_a_header_without_rows_is_refused(tmp_path):
    (tmp_path / "empty.csv").write_text(LINKS.splitlines()[0])
    for read in (read_links, read_positions):
        with pytest.raises(core.HookechoError, match="no rows"):
            read(tmp_path / "empty.csv")


def test_the_order_of_the_columns_makes_no_difference(tmp_path):
    levels = simulate_basin(4).swap_dims(point="name")
    names = levels["name"].values
    below = np.where(levels["downstream"] < 0, "", names[levels["downstream"]])
    links = pd.DataFrame({"gauge": names, "downstream": below, "hours": levels["reach"]})
    links.to_csv(tmp_path / "links.csv", index=False)
    levels[::8].to_pandas().to_csv(tmp_path / "levels.csv")
    gauges = {"file": tmp_path / "levels.csv", "network": tmp_path / "links.csv"}
    masks = []
    for use in (names, np.random.default_rng(0).permutation(names)):
        chosen = gauges | {"use": use.tolist(), "target": names[BASIN_TARGET]}
        study = data.read_study("river-linear", gauges=chosen, draws=0)
        core.run_study(study, tmp_path / "out", "here")
        found = core.variant_masks(core.load_study(tmp_path / "out"), tolerance=1)
        masks.append(
            found["distance"].swap_dims(point="name").reset_coords(drop=True).sortby("name")
        )
    assert masks[0].max() > 0.1
    xr.testing.assert_allclose(*masks, atol=1e-3)
