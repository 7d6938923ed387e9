"""A review as one HTML file, with its pictures inside it."""

import base64
import io
import json

import numpy as np
import pandas as pd

from hookecho import core
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.verify.reviewers import disagreements, scoreboard
from hookecho.dashboard.sheets import Sheet
from hookecho.dashboard.widgets.live import render
from hookecho.dashboard.work_queue import MATPLOTLIB
from hookecho.dashboard.workspace import Workspace
from hookecho.data.reviews import Deck

MOST_PICTURES = 100


def _picture(workspace: Workspace, storm: str, outlines: pd.Series) -> str:
    from hookecho.dashboard.figures import sheets_figure

    case = workspace.case(
        int(workspace.storms.indexes["storm"].get_loc(storm)), None, core.Method()
    )
    radar = case.storm.drop_dims("level", errors="ignore")
    with MATPLOTLIB:
        figure = sheets_figure([Sheet(storm, radar, case.explanation)], heights=[2000])
        for corners in filter(None, map(json.loads, outlines)):
            figure.subfigs[0].axes[0].fill(
                *np.array(corners).T / 1000, fill=False, color="#8e24aa", lw=1.2
            )
        figure.savefig(image := io.BytesIO(), format="png", dpi=110)
    return base64.b64encode(image.getvalue()).decode()


def summary(entries: pd.DataFrame) -> str:
    """Each reviewer's score beside the model's, and where they differ most."""
    board, gaps = (list(table(entries).itertuples()) for table in (scoreboard, disagreements))
    return render("scoreboard", board=board, gaps=gaps)


def review_report(
    workspace: Workspace, deck: Deck, entries: pd.DataFrame, progress: Progress = silent
) -> str:
    """The scores, and each case that has entries: its lowest panels, outlines, forecasts and notes."""
    cases, groups = [], entries.groupby("storm", sort=False)
    for done, (storm, rows) in enumerate(groups):
        progress(done, len(groups))
        drawn = done < MOST_PICTURES and storm in workspace.storms.indexes["storm"]
        picture = _picture(workspace, str(storm), rows["outline"]) if drawn else ""
        cases.append({"storm": storm, "picture": picture, "entries": list(rows.itertuples())})
    return render(
        "report", deck=deck, subject=workspace.subject, summary=summary(entries), cases=cases
    )
