"""Any scene as a figure."""

import itertools

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.figures import paper
from hookecho.dashboard.figures.charts import chart_part, draw_chart, legend_width
from hookecho.dashboard.figures.event import event_part
from hookecho.dashboard.figures.panels import draw_on_axes, panels_part, section_part
from hookecho.dashboard.figures.paper import Into, Part
from hookecho.dashboard.figures.sounding import KEY, WIDE, sounding_part
from hookecho.dashboard.figures.study import study_part
from hookecho.dashboard.scenes.event import EventScene
from hookecho.dashboard.scenes.scene import Block, Scene
from hookecho.dashboard.scenes.sounding import source
from hookecho.dashboard.scenes.study import StudyScene

_CHARTS_A_ROW = 3


def _block_part(block: Block, is_alone: bool) -> Part:
    profile = block.sounding.profile if block.sounding else None
    least_width = 0 if profile is None else WIDE + 0.6 if is_alone else 4.2
    parts = [panels_part(block, least_width)]
    if block.section:
        parts.append(section_part(block.section, block.panels.grid.units))
    if block.sounding and profile is not None:
        parts.append(sounding_part(block.sounding, profile, parts[0].width))
    return paper.stacked(parts)


def scene_part(scene: Scene) -> Part:
    """Return a scene's blocks side by side, over its charts."""
    rows = []
    if blocks := [_block_part(block, len(scene.blocks) == 1) for block in scene.blocks]:
        height = max(block.height for block in blocks)
        rows.append(paper.beside([paper.padded(block, height) for block in blocks]))
    charts = [chart_part(chart) for chart in scene.charts]
    in_a_row = max(_CHARTS_A_ROW, 2 * len(blocks))
    rows += [paper.beside(charts[k : k + in_a_row]) for k in range(0, len(charts), in_a_row)]
    if not rows:
        raise HookechoError("there is nothing to draw; choose a storm or a result first")
    return paper.stacked(rows)


def scene_notes(scene: Scene) -> list[str]:
    """Return the blocks' captions, then the scene's notes. What all the blocks share is said once."""
    captions = []
    keys = []
    for block in scene.blocks:
        said = [block.panels.caption]
        if block.sounding and block.sounding.profile is not None:
            said.append(f"Sounding: {source(block.sounding)}.")
            keys.append(KEY)
        captions.append(" ".join(filter(None, said)))
    if len(set(captions)) > 1:
        titled = zip(scene.blocks, captions, strict=True)
        captions = [f"{block.title}. {caption}" for block, caption in titled if caption]
    return list(filter(None, dict.fromkeys([*captions, *keys, *scene.notes])))


def _panel_count(block: Block) -> int:
    return sum(map(len, block.panels.rows))


def _draw_on_axes(scene: Scene, given: list[Axes]) -> Figure:
    """Draw each panel, and then each chart, on one of a user's Axes."""
    figure = given[0].figure.figure
    letters = paper.panel_letters(figure) if len(figure.axes) > 1 else itertools.repeat("")
    remaining = iter(given)
    with paper.MATPLOTLIB_LOCK:
        paper.write_below(given, scene_notes(scene))
        for block in scene.blocks:
            draw_on_axes(list(itertools.islice(remaining, _panel_count(block))), block, letters)
        for axes, chart in zip(remaining, scene.charts, strict=True):
            paper.make_room(axes, right=legend_width(chart))
            draw_chart(axes, chart, next(letters))
        if engine := figure.get_layout_engine():
            # Panels of a fixed shape need more passes of the layout than one saving gives them.
            engine.execute(figure)
    return figure


def scene_figure(scene: Scene | StudyScene | EventScene, into: Into = None) -> Figure:
    """Draw a scene, which is what a page shows, with its notes at the foot.

    Parameters
    ----------
    scene : Scene, StudyScene or EventScene
        The view, from a function of `hookecho.dashboard.scenes`.
    into : Figure, SubFigure, Axes or sequence of Axes, optional
        Where to draw. Given as many Axes as there are panels and charts, each is drawn on its own
        Axes, without soundings or sections. Anything else is laid out within the one place given.
        The default is a new figure of a size that suits the scene.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to.

    Raises
    ------
    HookechoError
        If the scene is empty, or `into` has too little room or the wrong number of Axes.
    """
    if isinstance(scene, EventScene):
        return paper.draw_sheet(event_part(scene), scene.notes, into)
    if isinstance(scene, StudyScene):
        return paper.draw_sheet(study_part(scene), scene.notes, into)
    given = paper.given_axes(into)
    needed = sum(map(_panel_count, scene.blocks)) + len(scene.charts)
    if given and len(given) == needed:
        blocks = [block._replace(sounding=None, section=None) for block in scene.blocks]
        return _draw_on_axes(Scene(blocks, scene.charts, scene.notes), given)
    if len(given) > 1:
        raise HookechoError(
            f"there are {needed} panels and charts, but {len(given)} Axes; give one for each"
        )
    return paper.draw_sheet(scene_part(scene), scene_notes(scene), into)
