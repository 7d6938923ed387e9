"""What a whole room made of a deck: its forecasts and outlines for each case, and its scores."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd

from hookecho import core
from hookecho.core.verify import reviewers
from hookecho.dashboard.layout.live import render
from hookecho.dashboard.scenes.scales import colours
from hookecho.dashboard.scenes.scene import Outline
from hookecho.dashboard.scenes.words import outcomes
from hookecho.dashboard.state.workspace import Case, Workspace
from hookecho.data.reviews import Deck

EARLIER_MODEL = "This deck was made with an earlier model of this name, so it can only be read."
_COLOURS = (*colours("Dark2", 8), *colours("tab20b", 20)[::2], *colours("tab20b", 20)[1::2])


class Room(NamedTuple):
    """The entries of a deck that one reader may see."""

    deck: Deck
    entries: pd.DataFrame

    def is_of(self, workspace: Workspace) -> bool:
        """Return whether the deck was made with this very model."""
        return self.deck.model == workspace.model.hash

    def case(self, workspace: Workspace, row: int) -> Case:
        """Return a scan with its saliency, unless the deck's model is no longer at hand."""
        if self.is_of(workspace):
            return workspace.case(row, None, core.Method(), workspace.model)
        return workspace.scan(row, None)._replace(remark=EARLIER_MODEL)

    def on(self, storm: str) -> pd.DataFrame:
        """Return the entries for one case, each with its reviewer's `colour` throughout the deck."""
        people = pd.factorize(self.entries["reviewer"], sort=True)[0]
        coloured = self.entries.assign(colour=np.take(_COLOURS, people, mode="wrap"))
        return coloured[coloured["storm"] == storm]

    def outlines(self, storm: str) -> tuple[Outline, ...]:
        """Return everyone's outlines on one case, under their names."""
        return tuple(
            Outline(np.array(corners) / 1000, entry.reviewer, entry.colour)
            for entry in self.on(storm).itertuples()
            if (corners := json.loads(entry.outline))
        )

    def spread(self, storm: str) -> str:
        """Return the room's forecasts for one case beside the model's, as HTML."""
        entries = self.on(storm)
        forecasts = entries[entries["counts"] & entries["probability"].notna()]
        return render(
            "spread", entries=list(forecasts.itertuples()), median=forecasts["probability"].median()
        )

    def summary(self, workspace: Workspace) -> str:
        """Return each reviewer's scores, the room's reliability and the widest gaps, as HTML."""
        labels = workspace.columns["label"]
        known = labels[labels >= 0]
        climatology = known.mean() if len(known) else np.nan
        return render(
            "scoreboard",
            board=list(reviewers.scoreboard(self.entries, climatology).itertuples()),
            climatology=climatology,
            reliability=list(reviewers.reliability(self.entries).itertuples()),
            caveats=reviewers.ranking_caveats(self.entries, self.deck.selection == "random"),
            gaps=list(reviewers.disagreements(self.entries).itertuples()),
            places={storm: place for place, storm in enumerate(self.deck.storms, 1)},
            outcomes=outcomes(workspace.model.spec.output.event),
        )
