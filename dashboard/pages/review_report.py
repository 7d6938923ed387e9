"""A review as one HTML file, with its pictures inside it."""

import base64

from hookecho.core.support.blocks import Progress, silent
from hookecho.dashboard.layout.live import render
from hookecho.dashboard.pages.review_room import Room
from hookecho.dashboard.scenes.scene import Block, Outline, Scene
from hookecho.dashboard.scenes.storms import Sheet, Volume
from hookecho.dashboard.scenes.words import outcomes
from hookecho.dashboard.state.workspace import Case, Workspace

MOST_PICTURES = 100


def _picture(workspace: Workspace, case: Case, outlines: tuple[Outline, ...]) -> str:
    """Return a case's lowest panels under everyone's outlines, as a PNG in Base64."""
    from hookecho.dashboard import figures

    display = workspace.grid.display()
    lowest = display._replace(heights=display.heights[:1])
    panels = Volume(Sheet("", case.storm, case.explanation), workspace.grid, lowest).panels()
    figure = figures.scene_figure(Scene([Block("", panels._replace(outlines=outlines))]))
    return base64.b64encode(figures.figure_bytes(figure, "png", dpi=110)).decode()


def review_report(workspace: Workspace, room: Room, progress: Progress = silent) -> str:
    """Return the scores, and each case that has entries: its picture, forecasts and notes."""
    cases = []
    storms = room.entries["storm"].unique().tolist()
    for done, storm in enumerate(storms):
        progress(done, len(storms))
        row = int(workspace.rows_of([storm])[0])
        is_drawn = done < MOST_PICTURES and row >= 0
        picture = (
            _picture(workspace, room.case(workspace, row), room.outlines(storm)) if is_drawn else ""
        )
        entries = list(room.on(storm).itertuples())
        cases.append(
            {"storm": storm, "picture": picture, "entries": entries, "spread": room.spread(storm)}
        )
    return render(
        "report",
        deck=room.deck,
        subject=workspace.subject._replace(model=room.deck.model),
        summary=room.summary(workspace),
        cases=cases,
        outcomes=outcomes(workspace.model.spec.output.event),
    )
