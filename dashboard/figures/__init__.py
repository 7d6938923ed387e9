"""Figures for print, and HoloViews objects for notebooks. Both are drawn from the pages' scenes."""

from hookecho.dashboard.figures.arguments import require_few
from hookecho.dashboard.figures.experiments import permutation_figure, what_if_figure
from hookecho.dashboard.figures.interactive import (
    deletion_plot,
    gallery_plot,
    optimisation_plot,
    skill_plot,
)
from hookecho.dashboard.figures.results import deletion_figure, skill_figure, study_figure
from hookecho.dashboard.figures.saving import figure_bytes, require_figure_path, save_figure
from hookecho.dashboard.figures.scene import scene_figure
from hookecho.dashboard.figures.storms import (
    neurons_figure,
    optimisation_figure,
    sheets_figure,
    skewt_figure,
    storm_figure,
)

__all__ = [
    "deletion_figure",
    "deletion_plot",
    "figure_bytes",
    "gallery_plot",
    "neurons_figure",
    "optimisation_figure",
    "optimisation_plot",
    "permutation_figure",
    "require_few",
    "require_figure_path",
    "save_figure",
    "scene_figure",
    "sheets_figure",
    "skewt_figure",
    "skill_figure",
    "skill_plot",
    "storm_figure",
    "study_figure",
    "what_if_figure",
]
