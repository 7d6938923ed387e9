"""People's forecasts beside the model's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.path import Path


def outline_score(
    outline: Sequence[Sequence[float]], saliency: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[float, float]:
    """Return the share of the grid inside an outline, and that of the absolute saliency.

    Saliency is (..., y, x). An outline drawn at random would get equal shares.
    """
    centres = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    inside = Path(np.array(outline)).contains_points(centres)
    strength = np.nan_to_num(np.abs(saliency)).reshape(-1, len(centres)).sum(axis=0)
    share = strength[inside].sum() / strength.sum() if strength.any() else np.nan
    return float(inside.mean()), float(share)


def scoreboard(entries: pd.DataFrame) -> pd.DataFrame:
    """Return each reviewer's Brier score beside the model's, on the same labelled cases."""
    scored = entries["label"].where(entries["label"] >= 0)
    scored = scored.where(entries[["probability", "model_probability"]].notna().all(axis=1))
    errors = entries.assign(
        own=(entries["probability"] - scored) ** 2,
        model=(entries["model_probability"] - scored) ** 2,
    )
    board = errors.groupby(entries["reviewer"].astype(str).str.casefold()).agg(
        reviewer=("reviewer", "first"),
        cases=("storm", "size"),
        brier=("own", "mean"),
        model_brier=("model", "mean"),
        rating=("rating", "mean"),
    )
    return board.reset_index(drop=True).sort_values("brier")


def disagreements(entries: pd.DataFrame, count: int = 5) -> pd.DataFrame:
    """Return the `count` entries furthest from the model's forecast."""
    gap = (entries["probability"] - entries["model_probability"]).abs()
    return entries.loc[gap.dropna().nlargest(count).index]
