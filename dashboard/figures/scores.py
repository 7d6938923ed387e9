"""The first paper's figure 5, and deletion curves."""

import xarray as xr
from matplotlib.figure import Figure

from hookecho.dashboard.figures.paper import WORDS, page
from hookecho.dashboard.plots import score_lines


def skill_figure(scores: xr.Dataset) -> Figure:
    """ROC, performance and reliability diagrams of `evaluate`'s result."""
    about = f"{scores.scans:,} scans. Shading: 95% of {scores.draws:,} resamples of whole tracks."
    figure = page(11, 4.1, about, scores.attrs.get("caveat"))
    for axes, diagram in zip(figure.subplots(1, 3), score_lines.DIAGRAMS, strict=True):
        for (x, y), label, dashed in score_lines.guides(diagram):
            axes.plot(x, y, "--" if dashed else "-", color="0.65", lw=0.6)
            axes.text(x[-1], y[-1], label, size=6, color="0.4", ha="right", va="top")
        axes.fill(*score_lines.band(diagram, scores), color="tab:blue", alpha=0.25, lw=0)
        axes.plot(
            scores[diagram.x],
            scores[diagram.y],
            marker="o" if diagram is score_lines.RELIABILITY else "",
        )
        axes.set(
            xlim=(0, 1), ylim=(0, 1), aspect="equal", xlabel=diagram.x_label, ylabel=diagram.y_label
        )
        axes.set_title(score_lines.heading(diagram, scores), **WORDS)
    return figure


def deletion_figure(curves: xr.Dataset) -> Figure:
    """The result of `deletion_curves`."""
    figure = page(6, 4, "The lower a curve, the more faithful its method.", curves.caveat)
    axes = figure.subplots()
    for method in curves["area"].to_series().dropna().sort_values().index:
        axes.plot(
            100 * curves["deleted"], curves["probability"].sel(attribution=method), label=method
        )
    axes.set_xscale("symlog", linthresh=0.1)
    axes.set(xlabel="Radar values deleted (%)", ylabel="Mean probability", xlim=(0, None))
    figure.legend(loc="outside right center", fontsize=8)
    return figure
