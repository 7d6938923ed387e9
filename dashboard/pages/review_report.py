"""A review as one HTML file, with its pictures inside it."""

import base64
import json

import numpy as np
import pandas as pd

from hookecho import core
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.verify.reviewers import disagreements, scoreboard
from hookecho.dashboard.layout.live import render
from hookecho.dashboard.scenes.scene import Block, Scene
from hookecho.dashboard.scenes.storms import Sheet, Volume
from hookecho.dashboard.scenes.words import outcomes
from hookecho.dashboard.state.workspace import Workspace
from hookecho.data.reviews import Deck

MOST_PICTURES = 100


def _picture(workspace: Workspace, row: int, outlines: pd.Series) -> str:
    """Return a case's lowest panels under everyone's outlines, as a PNG in Base64."""
    from hookecho.dashboard import figures

    case = workspace.case(row, None, core.Method(), workspace.model)
    display = workspace.grid.display()
    lowest = display._replace(heights=display.heights[:1])
    panels = Volume(Sheet("", case.storm, case.explanation), workspace.grid, lowest).panels()
    regions = tuple(np.array(corners) / 1000 for corners in map(json.loads, outlines) if corners)
    figure = figures.scene_figure(Scene([Block("", panels._replace(outlines=regions))]))
    return base64.b64encode(figures.figure_bytes(figure, "png", dpi=110)).decode()


def summary(workspace: Workspace, entries: pd.DataFrame) -> str:
    """Return each reviewer's score beside the model's, and where they differ most, as HTML."""
    return render(
        "scoreboard",
        board=list(scoreboard(entries).itertuples()),
        gaps=list(disagreements(entries).itertuples()),
        outcomes=outcomes(workspace.model.spec.output.event),
    )


def review_report(
    workspace: Workspace, deck: Deck, entries: pd.DataFrame, progress: Progress = silent
) -> str:
    """Return the scores, and each case that has entries: its picture, forecasts and notes."""
    cases = []
    groups = entries.groupby("storm", sort=False)
    for done, (storm, rows) in enumerate(groups):
        progress(done, len(groups))
        row = int(workspace.rows_of([str(storm)])[0])
        is_drawn = done < MOST_PICTURES and row >= 0
        picture = _picture(workspace, row, rows["outline"]) if is_drawn else ""
        cases.append({"storm": storm, "picture": picture, "entries": list(rows.itertuples())})
    return render(
        "report",
        deck=deck,
        subject=workspace.subject,
        summary=summary(workspace, entries),
        cases=cases,
        outcomes=outcomes(workspace.model.spec.output.event),
    )
