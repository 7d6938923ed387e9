"""Lead times on tracks small enough to check by hand. Scans are 5 minutes apart, from 20:00."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hookecho import core

START = pd.Timestamp("2011-04-27 20:00")


def track(name, count=30, latitude=33.0, label=-1, site="A", start=START):
    times = pd.date_range(start, periods=count, freq="5min")
    details = {
        "track": name,
        "latitude": latitude,
        "longitude": -87.0,
        "label": label,
        "site": site,
    }
    table = pd.DataFrame({"time": times, **details}, [f"{site}{name}{k}" for k in range(count)])
    return table.rename_axis("storm")


def store(*tracks):
    return xr.Dataset(pd.concat(tracks))


def tornadoes(*rows):
    """Each row is the minutes of the start and the end, and the latitude."""
    begin, end, latitude = np.array(rows, float).reshape(-1, 3).T
    times = {"start_time": begin, "end_time": end}
    table = {name: START + pd.to_timedelta(minutes, "min") for name, minutes in times.items()}
    for side in ("start", "end"):
        table |= {f"{side}_latitude": latitude, f"{side}_longitude": -87.0}
    return pd.DataFrame(table).assign(rating=1.0, length=0.0, end_is_estimated=False)


def high_at(*minutes, count=30):
    return np.where(np.isin(5 * np.arange(count), minutes), 0.5, 0.1)


@pytest.mark.parametrize(
    ("alarms", "tornado", "outcome", "lead"),
    [
        ((70, 75, 80), (92, 100, 33), "warned", 22),
        ((40, 90), (92, 100, 33), "warned", 52),
        ((30, 35), (92, 100, 33), "warned", 57),
        ((90,), (90, 100, 33), "warned", 0),
        ((30,), (92, 100, 33), "missed", np.nan),
        ((95,), (92, 100, 33), "late", -3),
        ((105,), (92, 100, 33), "missed", np.nan),
        ((0, 5), (-4, 10, 33), "under way", np.nan),
        ((90,), (92, 100, 33.5), "no storm", np.nan),
    ],
)
def test_a_tornados_outcome_and_lead_time(alarms, tornado, outcome, lead):
    found = core.lead_times(high_at(*alarms), store(track("a")), tornadoes(tornado), 0.5).tornadoes
    assert found["outcome"].tolist() == [outcome]
    np.testing.assert_equal(found["lead_minutes"][0], lead)
    assert not found["at_least"][0]


def test_a_warning_in_the_first_volume_gives_only_a_least_lead_time():
    found = core.lead_times(high_at(0), store(track("a")), tornadoes((20, 25, 33)), 0.5).tornadoes
    assert found[["lead_minutes", "at_least", "storm"]].values.tolist() == [[20, True, "Aa0"]]


def test_only_the_tornados_own_storm_warns_of_it_and_each_run_is_one_alarm():
    storms = store(track("a"), track("b", latitude=33.4, label=0), track("c", latitude=34))
    probability = np.r_[high_at(0, 80), high_at(60, 65, 80), high_at(70)]
    reports = tornadoes((92, 100, 33), (92, 100, 40), (600, 605, 33))
    found = core.lead_times(probability, storms, reports, 0.5)
    assert found.tornadoes["lead_minutes"].tolist() == [12]
    assert found.alarms[["track", "outcome"]].values.tolist() == [
        ["a", "unknown"],
        ["b", "false"],
        ["c", "unknown"],
        ["a", "verified"],
        ["b", "false"],
    ]
    assert "1 warned (median lead 12 min), 0 missed. Alarms: 1 verified, 2 false" in found.summary()


def test_a_tornado_that_two_radars_saw_counts_once_and_no_forecast_is_no_miss():
    storms = store(track("a"), track("a", site="B"))
    reports = tornadoes((92, 100, 33))
    both = core.lead_times(np.r_[high_at(85), high_at(70)], storms, reports, 0.5)
    assert both.tornadoes[["lead_minutes", "storm"]].values.tolist() == [[22, "Ba14"]]
    blind = core.lead_times(np.full(60, np.nan), storms, reports, 0.5)
    assert "0 warned, 0 missed, 1 not scored" in blind.summary()


def test_a_day_without_tornadoes_and_mistakes():
    storms = store(track("a", label=0))
    assert "0 missed. Alarms: 0 verified, 1 false" in (
        core.lead_times(high_at(5), storms, tornadoes(), 0.5).summary()
    )
    with pytest.raises(core.HookechoError, match="from 0 to 1"):
        core.lead_times(high_at(5), storms, tornadoes(), 50)
    with pytest.raises(core.HookechoError, match="a place and a time"):
        core.lead_times(high_at(5), storms.drop_vars("latitude"), tornadoes(), 0.5)


def test_events_are_parted_by_radar_and_by_a_long_gap():
    later = track("z", 2, start=START + pd.Timedelta(hours=3))
    storms = store(later, track("a", 3)[::-1], track("b", 2, site="B"), track("n", 1, np.nan))
    assert core.event_scans(storms, "Aa2").tolist() == [4, 3, 2]
    assert core.event_scans(storms, "Az1").tolist() == [0, 1]
    assert core.event_scans(storms, "Bb0").tolist() == [5, 6]
    with pytest.raises(core.HookechoError, match="no scan 'An0' with a place"):
        core.event_scans(storms, "An0")
