"""Figures of storms: under their attributions, optimised, as soundings, and as neurons see them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from hookecho import core
from hookecho.core.dataset.schema import as_batch, is_optimised, is_simulated
from hookecho.core.dataset.values import clean_storms
from hookecho.core.explain.optimize.seeds import seeded
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.support.errors import HookechoError
from hookecho.core.weather.profile import PROFILE_UNITS
from hookecho.dashboard.figures import paper
from hookecho.dashboard.figures.arguments import (
    Levels,
    attribution_of,
    checked_display,
    checked_levels,
    grid_of,
    on_plane,
    require_optimised,
    same_storm,
    scans_of,
)
from hookecho.dashboard.figures.panels import draw_colour_bar, draw_panel
from hookecho.dashboard.figures.paper import Into, Letters, Part, Region, words
from hookecho.dashboard.figures.scene import scene_figure, scene_notes, scene_part
from hookecho.dashboard.figures.sounding import KEY, sounding_part
from hookecho.dashboard.scenes.net import net_chart
from hookecho.dashboard.scenes.neurons import neurons_scene
from hookecho.dashboard.scenes.optimisation import Run, nearest_storm, optimisation_scene
from hookecho.dashboard.scenes.scales import signed_scale
from hookecho.dashboard.scenes.scene import Panel, Scene, Sounding
from hookecho.dashboard.scenes.sounding import source
from hookecho.dashboard.scenes.storms import Sheet, is_map, sheet_notes, sheets_scene
from hookecho.dashboard.scenes.words import percent


def _marked_if_simulated(notes: list[str], storms: xr.Dataset) -> list[str]:
    """Return notes that say whether the storms are simulated, if they don't already."""
    is_said = "simulated" in " ".join(notes).lower()
    return [*notes, "Simulated data."] if is_simulated(storms) and not is_said else notes


def _title(scan: xr.Dataset, maps: xr.Dataset | None) -> str:
    name = str(scan["storm"].item())
    if name == "composite" and "storms" in scan.attrs:
        return f"Composite of {scan.attrs['storms']} storms"
    name = f"Storm {name}" if name.isdigit() else name
    if maps is not None and "probability" in maps.coords:
        return f"{name}: {percent(maps['probability'].item())}"
    return name


def storm_figure(
    storms: xr.Dataset,
    attribution: xr.Dataset | None = None,
    *,
    forecast_map: xr.DataArray | None = None,
    fields: str | Sequence[str] | None = None,
    heights: float | Sequence[float] | None = None,
    smoothing: float = 1.0,
    palette: str = "NWS",
    levels: Levels = "shared",
    sounding: bool = True,
    into: Into = None,
) -> Figure:
    """Draw a few storms side by side, under the contours of their attributions.

    Parameters
    ----------
    storms : xarray.Dataset
        From one to six storms, or a composite.
    attribution : xarray.Dataset, optional
        The result of `core.attribute`. It is matched to the storms by id, and may hold others too.
        Occlusion by field or by height has one number for a whole panel, and is drawn as bars.
    forecast_map : xarray.DataArray, optional
        The result of `core.predict_map`, which is drawn as one more panel.
    fields : str or list of str, optional
        The fields, one to a column. The default is the first six.
    heights : float or list of float, optional
        The heights in metres, or the tilts in degrees, one to a row. The nearest are drawn. The
        default is 2, 6 and 10 km, or the lowest three tilts.
    smoothing : float
        The standard deviation, in cells, of the Gaussian that smooths the contours.
    palette : {"NWS", "ChaseSpectral"}
        The colours of reflectivity. The second is safe for colour-blind readers.
    levels : {"shared", "own"} or list of float
        The positive contour levels, in the attribution's units. By default they double from a
        tenth of the strongest value in any of the storms. "own" gives each storm its own.
    sounding : bool
        Whether to draw the sounding of each storm that has one.
    into : Figure, SubFigure, Axes or sequence of Axes, optional
        Where to draw, as for `scene_figure`. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to.

    Raises
    ------
    HookechoError
        If there are too many storms, if one has no attribution, or if a field or height is unknown.

    References
    ----------
    McGovern, Lagerquist and Gagne (2020), Using machine learning and model interpretation and
    visualization techniques to gain physical insights in atmospheric science, figure 1.

    Examples
    --------
    >>> from hookecho import core, data
    >>> from hookecho.dashboard import figures
    >>> storm = data.default_archive().isel(storm=[0])
    >>> maps = core.attribute(data.teaching_model(), storm)
    >>> figure = figures.storm_figure(storm, maps, heights=2000, sounding=False)
    >>> figure.axes[0].get_title()
    'Reflectivity'
    """
    scans = scans_of(storms)
    grid = grid_of(as_batch(storms))
    display = checked_display(grid, fields, heights, smoothing, palette)
    sheets = []
    for scan in scans:
        maps = attribution_of(scan, attribution)
        shown = scan if sounding else scan.drop_dims("level", errors="ignore")
        own = None if forecast_map is None else forecast_map.sel(storm=scan["storm"].values)
        sheets.append(Sheet(_title(scan, maps), shown, maps, forecast_map=own))
    scene = sheets_scene(sheets, grid, display, checked_levels(levels))
    notes = _marked_if_simulated(scene.notes, storms)
    if smoothing and is_map(attribution):
        notes = [f"Contours are smoothed by a Gaussian (σ in cells: {smoothing:g}).", *notes]
    bars = [
        net_chart(sheet.attribution, grid)._replace(title=sheet.title)
        for sheet in sheets
        if sheet.attribution is not None and not is_map(sheet.attribution)
    ]
    return scene_figure(Scene(scene.blocks, bars, notes), into)


def _flattened(part: Any) -> Any:
    """Return a part of a sheet with the axes that a `Grid` has."""
    return None if part is None else on_plane(part)


def sheets_figure(
    sheets: Sequence[tuple[Any, ...]],
    heights: Sequence[float] | None = None,
    fields: Sequence[str] | None = None,
    smoothing: float = 1.0,
    palette: str = "NWS",
    note: str = "",
    *,
    levels: Levels = "own",
    into: Into = None,
) -> Figure:
    """Draw storms or composites side by side, each with its own title, attribution and marks.

    Parameters
    ----------
    sheets : list of hookecho.dashboard.scenes.storms.Sheet
        What to draw. All are on the grid of the first.
    heights, fields, smoothing, palette, into
        As for `storm_figure`. Fields that the sheets don't have are left out.
    note : str
        A sentence for the foot of the figure.
    levels : {"shared", "own"} or list of float
        As for `storm_figure`. The default suits maps that are in different units.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to.
    """
    if not sheets:
        raise HookechoError("there are no sheets to draw; give at least one")
    grid = grid_of(sheets[0][1])
    shown = [Sheet(title, *map(_flattened, rest)) for title, *rest in sheets]
    known = [name for name in fields or () if name in grid.fields]
    display = grid.display(known, heights, smoothing, palette=palette)
    scene = sheets_scene(shown, grid, display, checked_levels(levels))
    notes = _marked_if_simulated([note, *scene.notes], sheets[0][1])
    return scene_figure(Scene(scene.blocks, scene.charts, notes), into)


def _start(result: xr.Dataset, storms: xr.Dataset, model: core.Model | None) -> xr.Dataset:
    """Return what one optimisation started from."""
    start = clean_storms(same_storm(storms, result, "original storm"))
    seed = result.attrs["seed"]
    if seed == "storm" or is_optimised(start):
        return on_plane(start)
    if model is None:
        raise HookechoError(
            f"this optimisation started from the seed {seed!r}, which the model makes; give `model`"
        )
    used = {name: result.attrs[name] for name in ("seed", "noise_seed")}
    return on_plane(seeded(model, start, Settings(**used)))


def optimisation_figure(
    storms: xr.Dataset,
    optimised: xr.Dataset,
    *,
    model: core.Model | None = None,
    like: xr.Dataset | None = None,
    fields: str | Sequence[str] | None = None,
    height: float | None = None,
    palette: str = "NWS",
    sounding: bool = True,
    into: Into = None,
) -> Figure:
    """Draw storms before and after backward optimisation, with the difference and the curves.

    Parameters
    ----------
    storms : xarray.Dataset
        The storms that were given to `core.optimize`. They are matched by id.
    optimised : xarray.Dataset
        Its result, for one to six storms.
    model : Model, optional
        The model. It is needed only if the seed was not the storm itself, to make that seed again.
    like : xarray.Dataset, optional
        The store of a storm-like optimisation. With it and `model`, the nearest storm is drawn too.
    fields, palette, sounding, into
        As for `storm_figure`.
    height : float, optional
        The height in metres, or the tilt in degrees. The default is 2 km, or the lowest tilt.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to. Its notes give every setting.

    Raises
    ------
    HookechoError
        If there are too many storms, if an original is missing, or if the seed needs the model.

    References
    ----------
    McGovern, Lagerquist and Gagne (2020), Using machine learning and model interpretation and
    visualization techniques to gain physical insights in atmospheric science, figure 2.
    """
    require_optimised(optimised)
    results = scans_of(optimised)
    grid = grid_of(as_batch(optimised))
    display = checked_display(grid, fields, height, 0, palette)
    runs = []
    for result in results:
        has_nearest = "like" in result.attrs and result["nearest_storm"].item()
        nearest = nearest_storm(model, result, like) if model and like and has_nearest else None
        runs.append(Run(_start(result, storms, model), result, nearest))
    scenes = [optimisation_scene([run], grid, display) for run in runs]
    blocks = [block for scene in scenes for block in scene.blocks]
    whole = Scene(
        blocks if sounding else [block._replace(sounding=None) for block in blocks],
        [chart for scene in scenes for chart in scene.charts],
        [note for scene in scenes for note in scene.notes],
    )
    return scene_figure(whole, into)


def skewt_figure(
    storm: xr.Dataset, attribution: xr.Dataset | None = None, *, into: Into = None
) -> Figure:
    """Draw a skew-T with its parcel, a hodograph and the indices.

    Temperature is red and dewpoint green. The dashed line is the virtual temperature of the
    mixed-layer parcel, and the dotted one that of the environment. The frame grows to hold every
    curve from the ground to 100 hPa. Winds are in knots.

    Parameters
    ----------
    storm : xarray.Dataset
        One storm with a sounding, or a profile from `data.read_sounding`.
    attribution : xarray.Dataset, optional
        The storm's attribution, which is drawn beside the skew-T at the same pressures.
    into : Figure, SubFigure or Axes, optional
        The place to lay the diagrams out in. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to.

    Raises
    ------
    HookechoError
        If there is more than one storm, or no sounding, or if a profile is given an attribution.
    """
    if PROFILE_UNITS.keys() <= storm.variables.keys() and "storm" not in storm.variables:
        if attribution is not None:
            raise HookechoError("an attribution belongs to a storm; give the storm, not a profile")
        sounding = Sounding(xr.Dataset(), given=storm)
        notes = [f"Sounding: {source(sounding)}."] if "source" in storm.attrs else []
    else:
        (scan,) = scans_of(storm, most=1)
        sheet = Sheet(str(scan["storm"].item()), scan, attribution_of(scan, attribution))
        sounding = Sounding(scan, sheet.attribution)
        notes = [f"Sounding of {sheet.title}: {source(sounding)}.", *sheet_notes([sheet])]
    if sounding.profile is None:
        raise HookechoError("this storm has no sounding; give it one, or draw a profile")
    part = sounding_part(sounding, sounding.profile, paper.PAGE_WIDTH)._replace(height=4.2)
    return paper.draw_sheet(part, [*notes, KEY], into)


def _correlations_part(ranking: xr.Dataset) -> Part:
    names = ranking["neuron"].values
    places = np.arange(len(names))
    panel = Panel(ranking["correlation"].values, signed_scale(1))

    def draw(region: Region, letters: Letters) -> None:
        axes = region.inside(0.55, 0.7, 0.3, 0.6).add_axes(anchor="N")
        draw_panel(axes, panel, places, places)
        axes.invert_yaxis()
        axes.set_xticks(places, names, rotation=90)
        axes.set_yticks(places, names)
        axes.set_xlabel("Neuron", **words())
        axes.set_title(f"{next(letters)}Correlation of activations", **words())
        draw_colour_bar(axes.inset_axes((1.04, 0, 0.04, 1)), panel.scale, "", upright=True)

    return Part(3.4, 2.9, draw)


def neurons_figure(
    ranking: xr.Dataset,
    field: str | None = None,
    height: float | None = None,
    palette: str = "NWS",
    *,
    into: Into = None,
) -> Figure:
    """Draw the composite of each neuron's top storms, and the neurons' correlations.

    Parameters
    ----------
    ranking : xarray.Dataset
        The result of `core.rank_neurons`.
    field : str, optional
        The field to draw. The default is the first.
    height : float, optional
        The height in metres, or the tilt in degrees. The default is 2 km, or the lowest tilt.
    palette : {"NWS", "ChaseSpectral"}
        The colours of reflectivity.
    into : Figure, SubFigure or Axes, optional
        The place to lay the panels out in. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to.

    References
    ----------
    McGovern, Lagerquist and Gagne (2020), Using machine learning and model interpretation and
    visualization techniques to gain physical insights in atmospheric science, figure 3.
    """
    grid = grid_of(ranking.drop_vars("storm", errors="ignore").rename_dims(neuron="storm"))
    display = checked_display(grid, field, height, 0, palette)
    scene = neurons_scene(on_plane(ranking), grid, display, ranking.attrs.get("event", "the event"))
    part = paper.stacked([scene_part(scene), _correlations_part(ranking)])
    return paper.draw_sheet(part, scene_notes(scene), into)
