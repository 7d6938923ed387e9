import io
import itertools
import re

import numpy as np
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from benchmarks.figures import DOCS, pictures
from hookecho import core, data
from hookecho.dashboard import figures
from hookecho.dashboard.scenes.scales import NOT_OBSERVED
from hookecho.data.bundled import bundled_study
from tests.any_fields import sevir_storms

ONE_PANEL = {"fields": "vorticity", "heights": 2000, "sounding": False}


def tagged(artist, gid):
    return artist.findobj(lambda each: each.get_gid() == gid)


def notes(figure):
    return " ".join(text.get_text() for text in tagged(figure, "notes")).replace("\n", " ")


def texts(artist):
    return [text.get_text() for text in artist.findobj(Text)]


def points(artist, gid):
    found = np.concatenate([np.empty((0, 2)), *(line.get_xydata() for line in tagged(artist, gid))])
    return found[np.isfinite(found).all(axis=1)]


def assert_legible(figure):
    """Every text that is drawn lies on the paper, and none touches another."""
    boxes = {}
    draw = Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            boxes[text] = text.get_window_extent(renderer).padded(-1)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        FigureCanvasAgg(figure).draw()
    assert len(boxes) > 10
    cut = [text for text, box in boxes.items() if figure.bbox.count_contains(box.corners()) < 4]
    assert not cut
    assert not [(a, b) for a, b in itertools.combinations(boxes, 2) if boxes[a].overlaps(boxes[b])]


@pytest.fixture(scope="module")
def storm(hits):
    return hits.isel(storm=[0])


@pytest.fixture(scope="module")
def maps(model, hits):
    return core.saliency(model, hits.isel(storm=[0, 1]))


@pytest.fixture(scope="module")
def whole(storm, maps):
    return figures.storm_figure(storm, maps, heights=2000)


def marked(storms, x, y):
    """Return zeros, but for 0.01 in the column at some metres from the centre."""
    spot = (storms["x"] == x) & (storms["y"] == y)
    return storms.assign(
        vorticity=storms["vorticity"].copy(data=0 * storms["vorticity"] + spot / 100)
    )


@pytest.mark.parametrize("is_reordered", [False, True])
def test_a_marker_lands_in_the_same_place_in_image_and_contours(storm, maps, is_reordered):
    x = storm["x"].values[25]
    y = storm["y"].values[4]
    given = [marked(storm, x, y), marked(maps, x, y)]
    if is_reordered:
        given = [each.isel(y=slice(None, None, -1)).transpose(..., "x", "y") for each in given]
    figure = figures.storm_figure(*given, smoothing=0, levels=[0.005], **ONE_PANEL)
    (axes,) = tagged(figure, "panel")
    ring = points(axes, "up")
    centre = (ring.min(axis=0) + ring.max(axis=0)) / 2
    assert centre == pytest.approx([x / 1000, y / 1000], abs=1e-3)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x (km)", "y (km)")

    axes.lines[0].set_visible(False)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1].astype(int)
    left, bottom, right, top = axes.bbox.extents.astype(int)
    inside = pixels[bottom:top, left:right]
    rows, columns = np.nonzero(inside[..., 0] - inside[..., 1] > 60)
    red = axes.transData.inverted().transform((left + columns.mean(), bottom + rows.mean()))
    assert red == pytest.approx(centre, abs=0.4)


def test_unobserved_cells_are_grey_and_a_constant_attribution_has_no_contours(storm, maps):
    holed = storm.assign(vorticity=storm["vorticity"].where(storm["x"] < 0))
    flat = maps.copy(data={name: np.zeros(values.shape) for name, values in maps.items()})
    figure = figures.storm_figure(holed, flat, **ONE_PANEL)
    (image,) = tagged(figure, "panel")[0].images
    assert (image.get_array().mask == (storm["x"].values > 0)).all()
    assert to_hex(image.get_cmap().get_bad()) == NOT_OBSERVED
    assert not tagged(figure, "up") + tagged(figure, "down")
    assert "Grey: not observed" in notes(figure)
    assert "±" not in notes(figure)


def test_storms_share_their_levels_and_are_matched_to_their_maps_by_id(hits, maps):
    uneven = maps.map(lambda each: each * xr.DataArray([1, 1e-3], dims="storm"), keep_attrs=True)
    storms = hits.isel(storm=[1, 0])
    shared = figures.storm_figure(storms, uneven, **ONE_PANEL)
    assert [bool(tagged(axes, "up")) for axes in tagged(shared, "panel")] == [False, True]
    assert len(re.findall(r"±[\d., ]+ logit per σ", notes(shared))) == 1
    own = figures.storm_figure(storms, uneven, levels="own", **ONE_PANEL)
    assert all(tagged(axes, "up") for axes in tagged(own, "panel"))
    assert notes(own).count("±") == 2


@pytest.mark.parametrize(("u", "v", "north"), [(9, 0, (0, 1)), (0, 9, (1, 0)), (-9, 0, (0, -1))])
def test_the_arrow_points_north_when_the_motion_is_to_the_right(storm, u, v, north):
    moving = storm.assign(motion_u=("storm", [u]), motion_v=("storm", [v]))
    (arrow,) = tagged(figures.storm_figure(moving, **ONE_PANEL), "north")
    outline = arrow.get_xy()
    along = outline[0] - outline[3:5].mean(axis=0)
    assert along / np.hypot(*along) == pytest.approx(north, abs=1e-6)


def test_a_storm_fits_a_page_with_its_letters_units_and_caveat(whole, storm):
    assert whole.get_figwidth() <= 7.2
    assert re.findall(r"^\((\w)\)", "\n".join(texts(whole)), re.M) == list("abcdef")
    drawn = tagged(whole, "panel")[2].images[0].get_array()
    assert np.allclose(drawn, 1000 * storm["vorticity"].sel(height=2000)[0])
    assert {"dBZ", "m/s", "10⁻³/s", "logit per σ"} <= set(texts(whole))
    assert "Teaching model, on simulated storms" in notes(whole)
    assert_legible(whole)


def test_occlusion_by_field_is_drawn_as_bars_of_the_fall_in_the_logit(model, storm):
    effects = core.attribute(model, storm, "occlusion-field")
    figure = figures.storm_figure(storm, effects, **ONE_PANEL)
    axes = figure.axes[-1]
    row = next(k.get_position()[1] for k in axes.get_yticklabels() if k.get_text() == "Vorticity")
    bars = [path.get_extents() for each in axes.collections for path in each.get_paths()]
    length = sum(bar.x0 + bar.x1 for bar in bars if bar.y0 < row < bar.y1)
    assert length == pytest.approx(effects["vorticity"].max().item(), rel=1e-5)
    assert not tagged(figure, "up")


def test_other_fields_keep_their_names_and_units_and_text_stays_text():
    storms = sevir_storms(1).assign_coords(storm=[r"$\oops$"])
    storms["vis"] = storms["vis"] * 0 + 0.5
    figure = figures.storm_figure(storms)
    titles = [axes.get_title() for axes in tagged(figure, "panel")]
    assert titles == ["ir069", "ir107", "vis", "vil"]
    assert [bar.get_xlabel() for bar in tagged(figure, "colour bar")] == [
        "degC",
        "degC",
        "",
        "kg/m2",
    ]
    assert not tagged(figure, "motion")
    assert notes(figure) == "Simulated data."
    assert_legible(figure)


def test_a_polar_sector_across_north_stays_in_one_piece():
    values = np.arange(8.0).reshape(1, 4, 2)
    storms = xr.Dataset(
        {"dbz": (("storm", "azimuth", "range"), values, {"units": "dBZ"})},
        {"azimuth": [358, 359, 0, 1], "range": ("range", [4e4, 4.1e4], {"units": "m"})},
    )
    (axes,) = tagged(figures.storm_figure(storms), "panel")
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("East (km)", "North (km)")
    # Four degrees at 41.5 km are 2.9 km, and the middle ray is half a degree west of north.
    assert axes.images[0].get_extent() == pytest.approx([-1.84, 1.12, 39.0, 41.96], abs=0.03)


def test_an_optimisation_has_its_difference_curves_and_settings(model, hits, storm):
    result = core.optimize(model, storm, steps=4, l2=0.25)
    figure = figures.optimisation_figure(hits, result, fields="reflectivity", sounding=False)
    before, after, change = (axes.images[0].get_array() for axes in tagged(figure, "panel"))
    assert np.allclose(before, storm["reflectivity"].sel(height=2000)[0])
    assert np.allclose(after, result["reflectivity"].sel(height=2000)[0])
    assert np.allclose(change, after - before)
    assert change.any()
    assert np.allclose(figure.axes[-2].lines[0].get_ydata(), result["probability_history"][0])
    assert "λ size 0.25" in notes(figure)


@pytest.mark.parametrize(("warming", "wind"), [(0, 1), (-45, 3)])
def test_traces_barbs_and_winds_stay_in_their_frames(storm, warming, wind):
    profile = core.storm_profile(storm)
    profile["temperature"] = profile["temperature"] + warming
    profile["dewpoint"] = profile["dewpoint"] + warming * np.linspace(1, 1.5, len(profile.dewpoint))
    profile["u_wind"] = profile["u_wind"] * wind
    figure = figures.skewt_figure(profile)
    assert_legible(figure)
    (skewt,) = tagged(figure, "skew-T")
    (hodograph,) = tagged(figure, "hodograph")
    expected = np.c_[profile["temperature"] - 273.15, profile["pressure"] / 100]
    assert np.allclose(points(skewt, "temperature"), expected)
    assert points(hodograph, "0–3 km")[-1, 0] == pytest.approx(
        np.interp(3000, profile["height"], profile["u_wind"]) / 0.514444, rel=1e-4
    )
    curves = {skewt: ["temperature", "dewpoint", "parcel"], hodograph: ["0–3 km", "6–9 km", "RM"]}
    for axes, names in curves.items():
        for name in names:
            drawn = axes.transData.transform(points(axes, name))
            assert axes.bbox.count_contains(drawn) == len(drawn) > 0, name
    (barbs,) = tagged(skewt, "barbs")
    feet = barbs.get_offset_transform().transform(barbs.get_offsets())
    assert feet[:, 1].min() - skewt.bbox.y0 > 0.1 * figure.dpi


def test_adiabats_keep_their_potential_temperature_and_the_strip_is_the_saliency(whole, maps):
    celsius, hpa = tagged(whole, "dry adiabats")[0].get_segments()[5].T
    assert np.ptp((celsius + 273.15) * (1000 / hpa) ** 0.2857) < 0.2
    (strip,) = tagged(whole, "attribution")
    column = [label.get_text() for label in strip.get_xticklabels()].index("u")
    assert np.allclose(strip.collections[0].get_array()[:, column], maps["u_wind"][0])
    assert strip.get_ylim() == tagged(whole, "skew-T")[0].get_ylim()


def test_a_real_sounding_is_legible_and_names_its_source(real):
    figure = figures.skewt_figure(data.read_sounding(real("soundings/99050400.OUN")))
    assert "99050400.OUN" in notes(figure)
    assert {"LCL", "LFC", "EL"} <= set(texts(figure))
    assert_legible(figure)


@pytest.mark.parametrize("layout", ["constrained", None])
def test_a_users_axes_and_subfigure_are_drawn_into_and_lettered_in_turn(storm, maps, layout):
    figure = Figure((7.2, 7.5), layout=layout)
    above, below = figure.subfigures(2, 1)
    given = above.subplots(1, 2)
    fields = ["reflectivity", "vorticity"]
    assert figures.storm_figure(storm, maps, fields=fields, heights=2000, into=given) is figure
    assert figures.skewt_figure(storm, into=below) is figure
    assert tagged(figure, "panel") == list(given)
    assert tagged(below, "skew-T")[0].get_title("left") == "(c) Skew-T"
    assert "Teaching model" in notes(above)
    assert_legible(figure)


def test_a_study_is_hatched_where_its_masks_flag_it():
    study = bundled_study("rain-logistic")
    masks = core.variant_masks(study, threshold=0.7).sel(kind="location")
    figure = figures.study_figure(study, threshold=0.7, kinds="location")
    importance, distance = tagged(figure, "panel")
    assert np.allclose(distance.images[0].get_array(), masks["distance"])
    expected = masks["description"] / masks["description"].mean()
    assert np.allclose(importance.images[0].get_array(), expected, rtol=1e-4)
    hatched = np.zeros(expected.shape, bool)
    corner = np.array(importance.images[0].get_extent())[[0, 2]]
    for start, end in (
        (points(importance, "hatching") - corner).round().astype(int).reshape(-1, 2, 2)
    ):
        hatched[np.arange(start[1], end[1]), np.arange(start[0], end[0])] = True
    assert hatched.any()
    assert (hatched == masks["flagged"].values).all()
    assert "Simulated data" in notes(figure)
    assert figure.get_figwidth() <= 7.2
    assert_legible(figure)


def test_a_study_of_a_real_place_has_coasts_coordinates_names_and_its_target(real, tmp_path):
    real("rain/NCEP_TP.nc")
    study = core.run_study(data.read_study("iberia", draws=1), tmp_path, scheduler="here")
    figure = figures.study_figure(study)
    assert_legible(figure)
    axes = tagged(figure, "panel")[1]
    cape_penas = (-5.85, 43.66)
    assert np.hypot(*(points(axes, "outlines") - cape_penas).T).min() < 0.1
    target = (study.attrs["target_longitude"], study.attrs["target_latitude"])
    assert points(axes, "target")[0] == pytest.approx(target, abs=0.01)
    assert {"4°W", "40°N", "NW"} <= set(texts(axes))


def test_neurons_are_drawn_with_their_own_composites(model, hits, cases):
    storms = xr.concat([hits, cases("best-nulls", slice(5))], "storm")
    ranking = core.rank_neurons(model, storms)
    figure = figures.neurons_figure(ranking)
    first, *_, correlations = tagged(figure, "panel")
    assert np.allclose(first.images[0].get_array(), ranking["reflectivity"].sel(height=2000)[0])
    assert np.allclose(correlations.images[0].get_array(), ranking["correlation"], equal_nan=True)
    assert figure.get_figwidth() <= 7.2


@pytest.mark.parametrize(
    ("kind", "truetype", "type3"),
    [("pdf", b"/FontFile2", b"/Type3"), ("eps", b"/FontType 42", b"/FontType 3")],
)
def test_fonts_are_truetype_even_in_a_users_figure(storm, tmp_path, caplog, kind, truetype, type3):
    figure = figures.storm_figure(storm, into=Figure().subplots(), **ONE_PANEL)
    figures.save_figure(figure, tmp_path / f"a.{kind}")
    contents = (tmp_path / f"a.{kind}").read_bytes()
    assert truetype in contents
    assert type3 not in contents
    assert "transparency" not in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": "zdr"}, "no field 'zdr'"),
        ({"heights": 2}, "no height near 2; choose from 1000 to 12000 m"),
        ({"levels": [-1]}, "list of positive numbers"),
        ({"into": "a.png"}, "can't draw into a str"),
        ({"into": Figure((2, 2))}, "2.0 by 2.0 inches is too little room"),
        ({"into": Figure().subplots(1, 2)}, "12 panels and charts, but 2 Axes"),
    ],
)
def test_a_mistake_is_named(storm, options, message):
    with pytest.raises(core.HookechoError, match=message):
        figures.storm_figure(storm, **options)


def test_too_many_storms_or_anothers_map_are_refused(archive, hits, maps):
    with pytest.raises(core.HookechoError, match="room for 6, but there are 40,000 storms"):
        figures.storm_figure(archive)
    with pytest.raises(core.HookechoError, match="there is no attribution for"):
        figures.storm_figure(hits.isel(storm=[4]), maps)


def test_the_manuals_pictures_are_what_the_code_draws():
    for name, contents in pictures().items():
        # They are compared blurred, since each version of FreeType shades letters differently.
        stored, drawn = (
            np.asarray(Image.open(file).convert("RGB").reduce(12), int)
            for file in (DOCS / name, io.BytesIO(contents))
        )
        assert np.abs(stored - drawn).mean() < 2, "run `python -m benchmarks.figures`"
