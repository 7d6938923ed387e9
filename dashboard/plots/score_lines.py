"""The geometry of the verification diagrams, for screen and print alike."""

from typing import NamedTuple

import numpy as np
import xarray as xr

Line = tuple[np.ndarray, np.ndarray]


class Diagram(NamedTuple):
    title: str
    x: str
    y: str
    """Names of scores."""
    x_label: str
    y_label: str


ROC = Diagram("ROC", "pofd", "pod", "Probability of false detection", "Probability of detection")
PERFORMANCE = Diagram(
    "Performance", "success_ratio", "pod", "Success ratio", "Probability of detection"
)
RELIABILITY = Diagram(
    "Reliability",
    "mean_forecast",
    "observed_frequency",
    "Forecast probability",
    "Observed frequency",
)
DIAGRAMS = (ROC, PERFORMANCE, RELIABILITY)


def heading(diagram: Diagram, scores: xr.Dataset) -> str:
    name, label = {ROC: ("auc", "AUC"), RELIABILITY: ("brier", "Brier")}.get(diagram, ("", ""))
    if not name:
        return f"Performance: best CSI {scores['csi'].max().item():.2f}"
    low, high = scores[f"{name}_band"].values
    return f"{diagram.title}: {label} {scores[name].item():.3f} ({low:.3f} to {high:.3f})"


def band(diagram: Diagram, scores: xr.Dataset) -> Line:
    """The outline of the 95% band, through each point's worst corner and back through its best."""
    x = scores.get(f"{diagram.x}_band", scores[diagram.x].expand_dims(bound=2)).values
    x, y = x[::-1] if diagram is ROC else x, scores[f"{diagram.y}_band"].values
    known = np.isfinite([x, y]).all(axis=(0, 1))
    return np.r_[x[0, known], x[1, known][::-1]], np.r_[y[0, known], y[1, known][::-1]]


def guides(diagram: Diagram) -> list[tuple[Line, str, bool]]:
    """Background lines, each with a label for its last point and whether it is dashed."""
    ends = np.array([0.0, 1.0])
    if diagram is not PERFORMANCE:
        return [((ends, ends), "", True)]
    lines = []
    for csi in (0.1, 0.2, 0.3, 0.4, 0.6, 0.8):
        ratio = np.geomspace(csi, 1, 40)
        lines.append(((ratio, 1 / (1 / csi + 1 - 1 / ratio)), f"CSI {csi:g}", False))
    for bias in (0.5, 1, 2, 5):
        lines.append(((ends * min(1, 1 / bias), ends * min(1, bias)), f"bias {bias:g}", True))
    return lines
