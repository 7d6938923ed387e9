import numpy as np
import pytest

from hookecho.dashboard.plots import barbs, contours, marks
from hookecho.dashboard.plots.radar import Picture, picture_data
from hookecho.dashboard.plots.scales import NOT_OBSERVED, field_scale, signed_scale
from hookecho.dashboard.widgets.headline import headline, north_angle
from hookecho.dashboard.workspace import Workspace

AXIS = np.arange(-10.0, 11)


def test_an_off_centre_marker_is_in_one_place_in_image_and_contours():
    field = np.exp(-((AXIS - 6) ** 2 + (AXIS[:, None] + 3) ** 2) / 4)
    field -= field[::-1, ::-1]
    picture = Picture(field, signed_scale(1), "", field, field, contours.contour_levels(field))
    data = {name: column[0] for name, column in picture_data(picture, AXIS, AXIS).items()}
    row, column = np.unravel_index(data["value"].argmax(), field.shape)  # Bokeh draws row 0 lowest
    assert (AXIS[column], AXIS[row]) == (6, -3)
    centres = [np.nanmean(data[name]) for name in ("up_x", "up_y", "down_x", "down_y")]
    assert centres == pytest.approx([6, -3, -6, 3], abs=0.3)


@pytest.mark.parametrize("fill", [0.0, np.nan])
def test_a_flat_or_masked_field_has_no_contours(fill):
    field = np.full((21, 21), fill)
    levels = contours.contour_levels(contours.smoothed(field, 1))
    data = picture_data(
        Picture(field, field_scale("vorticity"), "", field, field, levels), AXIS, AXIS
    )
    assert (levels, data["up_x"], data["down_x"]) == ((), [[]], [[]])


def test_no_echo_and_not_observed_look_different():
    mapper = field_scale("reflectivity").mapper()
    assert mapper.low > 0
    assert (mapper.low_color, mapper.nan_color) == ("#ffffff", NOT_OBSERVED)


def test_barbs_and_north():
    assert [barbs.feathers(knots) for knots in (2, 13, 48, 125)] == [
        (0, 0, 0),
        (0, 1, 1),
        (1, 0, 0),
        (2, 2, 1),
    ]
    # Moving east, north is up; moving north, it is to the right.
    assert [north_angle(*motion) for motion in ((9, 0), (0, 9), (np.nan, np.nan))] == [0, 90, None]


def test_hatching_covers_just_the_chosen_cells():
    chosen = np.zeros((21, 21), bool)
    chosen[[3, 4, 5, 12], [7, 8, 9, 2]] = True
    strokes = marks.hatch(AXIS, AXIS, chosen).reshape(-1, 3, 2)[:, :2].tolist()
    assert sorted(strokes) == [[[-8.5, 1.5], [-7.5, 2.5]], [[-3.5, -7.5], [-0.5, -4.5]]]


def test_ids_stay_text(model, hits):
    workspace = Workspace(hits.assign_coords(storm=[f"<img src={k}>" for k in range(5)]), model)
    assert "&lt;img src=0&gt;" in headline(workspace, 0, hits, 0.5, [])
