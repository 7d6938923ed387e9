import numpy as np
import pandas as pd
import pytest

from hookecho import data
from hookecho.core.weather import tracking
from tests.data.radar.helpers import SPC_HEADER, START, apart, moved, write_event, write_gridrad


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


@pytest.mark.parametrize("seed", range(5))
def test_jittery_storms_keep_their_tracks_across_gaps(seed):
    random = np.random.default_rng(seed)
    wind = random.uniform(-15, 15, 2)
    parts = []
    for k in range(9):
        minutes = np.delete(np.arange(0, 60, 5), random.integers(1, 11))
        parts.append(
            storm(str(k), minutes, 30 * (k // 3), 30 * (k % 3), wind + random.normal(size=2))
        )
    truth = pd.concat(parts).sample(frac=1, random_state=seed)
    truth[["latitude", "longitude"]] += random.normal(0, 0.005, (len(truth), 2))
    found = truth.assign(track=tracking.link(truth.assign(track="")))
    assert (
        found["track"].nunique() == len(set(zip(found["track"], truth["track"], strict=True))) == 9
    )
    errors = tracking.track_motion(found) - truth[["motion_u", "motion_v"]].to_numpy()
    assert np.abs(errors).mean() < 1.2


@pytest.mark.parametrize(
    ("minutes", "speed", "tracks"), [(5, 37, 1), (5, 39, 2), (12, 10, 1), (13, 10, 2)]
)
def test_tracks_break_past_38_m_s_or_12_minutes(minutes, speed, tracks):
    assert tracking.link(storm("", [0, minutes], motion=(speed, 0))).nunique() == tracks


def test_motion_looks_back_15_minutes():
    scans = pd.concat([storm("a", range(0, 35, 5)), storm("a", [35, 40, 45], -18, 27, (0, 10))])
    motion = tracking.track_motion(scans)
    np.testing.assert_allclose(motion[[0, 6, 9]], [(15, 0), (15, 0), (0, 10)], atol=0.1)


def test_an_event_is_tracked_and_labelled_from_its_files(tmp_path):
    write_event(tmp_path / "event", 9, step=10)
    latitude, longitude = moved(26.9, -90.2, 15 * 60 * 8, 3 * 60 * 8)
    row = f"1,2011,4,27,,14:08:00,3,XX,2,{latitude:.2f},{longitude:.2f},0,0,0.1,10,1,1,1\n"
    (tmp_path / "spc.csv").write_text(SPC_HEADER + row)
    storms = data.import_radar(tmp_path / "event", reports=tmp_path / "spc.csv")
    assert storms["label"].values.tolist() == [1, 0, 0] + [-1] * 6
    assert len(set(storms["track"].values)) == 1
    np.testing.assert_allclose(storms["motion_u"], 15, atol=0.7)
    np.testing.assert_allclose(storms["motion_v"], 3, atol=0.7)


def test_a_table_gives_the_centres_and_the_motions(tmp_path):
    (table := tmp_path / "tracks.csv").write_text(
        "Storm Number, Time, Longitude, Latitude, u-motion (kt), v-motion (kt)\n"
        "7, 2011-04-27 19:59:00Z, 270.20, 27.1, 20, 0\n"
        "7, 2011-04-27 20:00:00Z, 270.05, 27.1, 20, -10\n"
        "8, 2011-04-27 20:00:00Z, 260.00, 27.1, 20, 0\n"
        "9, 2011-04-27 20:05:00Z, 270.00, 27.0, 20, 0\n"
    )
    storms = data.import_radar(write_gridrad(tmp_path / "a.nc"), tracks=table).squeeze()
    assert apart(27.1, -89.95, storms["latitude"], storms["longitude"]) < 1
    assert (storms["track"], storms["motion_source"]) == ("20110427T1959-7", "table")
    np.testing.assert_allclose(
        [storms["motion_u"], storms["motion_v"]], [10.289, -5.144], atol=1e-3
    )
