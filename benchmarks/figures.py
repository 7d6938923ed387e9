"""`python -m benchmarks.figures` redraws the pictures in docs/figures.md."""

from pathlib import Path

from hookecho import core, data
from hookecho.dashboard import figures
from hookecho.data.bundled import archive_forecasts, bundled_study

DOCS = Path(__file__).parents[1] / "docs"


def pictures() -> dict[str, bytes]:
    """Return the contents of each picture, by its file's name."""
    archive = data.default_archive()
    storm = archive.isel(storm=core.case_set(archive, archive_forecasts(), "best-hits")[[50]])
    saliency = core.saliency(data.teaching_model(), storm)
    drawn = {
        "storm-figure.png": figures.storm_figure(storm, saliency, heights=2000),
        "study-figure.png": figures.study_figure(bundled_study("river-linear")),
    }
    return {name: figures.figure_bytes(figure, "png", dpi=90) for name, figure in drawn.items()}


if __name__ == "__main__":
    for name, contents in pictures().items():
        (DOCS / name).write_bytes(contents)
