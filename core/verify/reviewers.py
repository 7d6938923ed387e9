"""People's forecasts beside the model's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.path import Path

FEWEST_TO_RANK = 30
FEWEST_OF_EACH = 5
_FEWEST_FOR_INTERVAL = 5
_DRAWS = 1000
_EDGES = np.array([0, 0.1, 0.3, 0.6, 1])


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


def _scored(entries: pd.DataFrame) -> pd.DataFrame:
    """Return the entries that have an outcome and both forecasts."""
    has_forecasts = entries[["probability", "model_probability"]].notna().all(axis=1)
    return entries[entries["counts"] & has_forecasts & (entries["label"] >= 0)]


def _ratios(
    scored: pd.DataFrame, by: pd.Series, above: pd.Series, below: pd.Series
) -> pd.DataFrame:
    """Return each group's sum of `above` over its sum of `below`, with the ratio's 95% interval.

    Cases are resampled whole, since everyone's errors on one case go together.
    """
    sums = [
        each.groupby([scored["storm"], by]).sum().unstack(fill_value=0) for each in (above, below)
    ]
    cases = len(sums[0])
    draws = np.random.default_rng(0).multinomial(cases, np.full(cases, 1 / cases), _DRAWS)
    with np.errstate(divide="ignore", invalid="ignore"):
        resampled = (draws @ sums[0].to_numpy()) / (draws @ sums[1].to_numpy())
    low, high = np.nanpercentile(resampled, [2.5, 97.5], axis=0)
    return pd.DataFrame({"ratio": sums[0].sum() / sums[1].sum(), "low": low, "high": high})


def scoreboard(entries: pd.DataFrame, climatology: float = np.nan) -> pd.DataFrame:
    """Score each reviewer beside the model, on the cases that the reviewer forecast.

    Parameters
    ----------
    entries
        From `Reviews.entries`.
    climatology
        The share of the store's storms that had the event.

    Returns
    -------
    pandas.DataFrame
        A row for each `reviewer`, the best first. It has the number of `cases` scored, their `brier`
        score and the `model_brier`, and their Brier `skill` against always forecasting climatology.
        From five cases, and if 0 < climatology < 1, `skill_low` and `skill_high` are its 95% interval.
    """
    scored = _scored(entries)
    own = (scored["probability"] - scored["label"]) ** 2
    errors = scored.assign(own=own, model=(scored["model_probability"] - scored["label"]) ** 2)
    board = errors.groupby("reviewer").agg(
        cases=("storm", "size"), brier=("own", "mean"), model_brier=("model", "mean")
    )
    board[["skill", "skill_high", "skill_low"]] = np.nan
    if len(scored) and 0 < climatology < 1:
        reference = (climatology - scored["label"]) ** 2
        board[["skill", "skill_high", "skill_low"]] = 1 - _ratios(
            scored, scored["reviewer"], own, reference
        )
        board.loc[board["cases"] < _FEWEST_FOR_INTERVAL, ["skill_low", "skill_high"]] = np.nan
    return board.sort_values("brier").reset_index()


def reliability(entries: pd.DataFrame) -> pd.DataFrame:
    """Compare the whole room's forecasts with how often the event followed.

    Parameters
    ----------
    entries
        From `Reviews.entries`.

    Returns
    -------
    pandas.DataFrame
        A row for each range of probability that was used, from `lowest` to `highest`. It has the
        number of `forecasts`, their `mean`, and the share `observed`. `low` and `high` are Wilson's
        95% interval, in which a case counts once however many people forecast it.
    """
    scored = _scored(entries)
    bins = np.digitize(scored["probability"], _EDGES[1:-1])
    table = scored.groupby(bins).agg(
        forecasts=("storm", "size"),
        cases=("storm", "nunique"),
        mean=("probability", "mean"),
        observed=("label", "mean"),
    )
    spread = 1.96**2 / table["cases"]
    middle = (table["observed"] + spread / 2) / (1 + spread)
    half = np.sqrt(spread * (table["observed"] * (1 - table["observed"]) + spread / 4)) / (
        1 + spread
    )
    edges = {"lowest": _EDGES[table.index], "highest": _EDGES[table.index + 1]}
    return table.assign(**edges, low=middle - half, high=middle + half)


def ranking_caveats(entries: pd.DataFrame, is_random: bool) -> list[str]:
    """Say why a deck's scores can't rank its reviewers.

    Parameters
    ----------
    entries
        From `Reviews.entries`.
    is_random
        Whether the deck is a random sample of its store.

    Returns
    -------
    list of str
        A sentence for each reason, or none.
    """
    outcomes = _scored(entries).groupby("storm")["label"].first()
    events = int(outcomes.sum())
    caveats = []
    if len(outcomes) < FEWEST_TO_RANK or min(events, len(outcomes) - events) < FEWEST_OF_EACH:
        caveats.append(
            f"Too small to rank anyone: {len(outcomes)} scored, {events} with the event. That takes "
            f"at least {FEWEST_TO_RANK} cases, with {FEWEST_OF_EACH} of each outcome."
        )
    if not is_random:
        caveats.append(
            "Too selected to rank anyone: these cases aren't a random sample, so skill and "
            "reliability say how they were chosen as much as how well they were forecast."
        )
    return caveats


def disagreements(entries: pd.DataFrame, count: int = 5) -> pd.DataFrame:
    """Return the `count` entries furthest from the model's forecast."""
    entries = entries[entries["counts"]]
    gap = (entries["probability"] - entries["model_probability"]).abs()
    return entries.loc[gap.dropna().nlargest(count).index]
