"""The sounding column: skew-T, saliency by height, hodograph, indices, and a place to drop a file."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import panel as pn
import panel_material_ui as mui
import xarray as xr
from bokeh import models

from hookecho import core
from hookecho.core.dataset.fields import SOUNDING_FIELDS
from hookecho.core.dataset.schema import is_simulated
from hookecho.core.weather.profile import mirror
from hookecho.core.weather.thermo import KNOT
from hookecho.dashboard.indices import sounding_indices
from hookecho.dashboard.plots import skewt
from hookecho.dashboard.plots.base import NEUTRAL, empty
from hookecho.dashboard.plots.hodograph import LAYERS, Hodograph
from hookecho.dashboard.plots.scales import largest, signed_scale
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Paint, Task
from hookecho.dashboard.widgets import layout
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.workspace import RADAR_ONLY, Case, Environment
from hookecho.data.soundings.read import LARGEST_FILE, parse_sounding

_SHORT = dict(zip(SOUNDING_FIELDS, ("RH", "q", "θv", "u", "v"), strict=True))
_CELLS = ("left", "right", "bottom", "top", "colour", "field", "km", "saliency")
_INDICES = [
    ("MLCAPE", "cape", 1, 0, "J/kg"),
    ("MLCIN", "cin", 1, 0, "J/kg"),
    ("LCL", "lcl_height", 1, 0, "m"),
    ("0–1 km shear", "shear_1km", KNOT, 0, "kt"),
    ("0–6 km shear", "shear_6km", KNOT, 0, "kt"),
    ("0–1 km SRH", "helicity_1km", 1, 0, "m²/s²"),
    ("0–3 km SRH", "helicity_3km", 1, 0, "m²/s²"),
    ("STP", "stp", 1, 1, ""),
]


def sounding_source(storm: xr.Dataset, profile: xr.Dataset | None) -> str:
    """Where the sounding on show came from."""
    if profile is None:
        return "none"
    own = "simulated with this storm" if is_simulated(storm) else "stored with this storm"
    source = storm.attrs.get("sounding_source") or profile.attrs.get("source")
    return f"from {source}" if source else own


def saliency_cells(profile: xr.Dataset | None, explanation: xr.Dataset | None) -> dict[str, Any]:
    """The sounding's saliency as coloured cells, a column for each field."""
    found = {} if explanation is None else explanation.variables
    names = [name for name in _SHORT if name in found and np.isfinite(found[name].values).any()]
    if profile is None or not names:
        return {name: [] for name in _CELLS}
    values, level = np.array([found[name].values.ravel() for name in names]), found["level"].values
    borders = np.r_[level[0], (level[1:] + level[:-1]) / 2, level[-1]]
    y = np.interp(borders, profile["height"].values, skewt.log_p(profile["pressure"].values))
    left = np.repeat([list(_SHORT).index(name) for name in names], len(level))
    return {
        "left": left,
        "right": left + 1,
        "bottom": np.tile(y[:-1], len(names)),
        "top": np.tile(y[1:], len(names)),
        "colour": signed_scale(largest(values)).colour(values.ravel()).tolist(),
        "field": np.repeat([name.replace("_", " ") for name in names], len(level)).tolist(),
        "km": np.tile(level / 1000, len(names)),
        "saliency": values.ravel(),
    }


class SaliencySkewT(skewt.SkewT):
    """A skew-T with the sounding's saliency beside it."""

    def __init__(self) -> None:
        super().__init__(models.Range1d(0, len(_SHORT)))
        ticks = {k + 0.5: short for k, short in enumerate(_SHORT.values())}
        self.side.xaxis.ticker, self.side.xaxis.major_label_overrides = list(ticks), ticks
        words = {"text_font_size": "10px", "text_color": NEUTRAL, "anchor": "top_center"}
        self.side.text(len(_SHORT) / 2, self.side.y_range.end, ["saliency"], y_offset=3, **words)
        self.cells = empty(*_CELLS)
        self.cells.name = "sounding saliency"
        self.side.quad("left", "right", "top", "bottom", color="colour", source=self.cells)
        tip = "saliency of @field at @km{0.00} km: @saliency{%+.2g}"
        self.side.add_tools(models.HoverTool(tooltips=tip, formatters={"@saliency": "printf"}))
        self.view = layout.grid(
            layout.plot(self.figure), layout.plot(self.side), columns="1fr 84px", gap=0
        )


class EnvironmentColumn(pn.viewable.Viewer):
    def __init__(self, state: State, editable: bool = True) -> None:
        super().__init__()
        self._state, self._reading, self._editable = state, Task(state.session), editable
        self._skewt, self._hodograph = SaliencySkewT(), Hodograph()
        self._source, self._indices = Live(self._picked), Live(styles=layout.DENSE)
        self._upload = mui.FileInput(
            label="Drop a sounding file here",
            variant="outlined",
            size="small",
            visible=editable,
            max_file_size=LARGEST_FILE,
            **layout.WIDE,
        )
        self._upload.param.watch(self._dropped, "value", onlychanged=False)

    def __panel__(self) -> Any:
        side = "clamp(160px, 23vh, 250px)"
        below = layout.grid(
            layout.plot(self._hodograph.figure), self._indices, columns="var(--side) 1fr"
        )
        column = layout.grid(
            self._source,
            self._skewt.view,
            below,
            self._upload,
            rows="auto 1fr var(--side) auto",
            gap=6,
        )
        column.styles = column.styles | {"--side": side}
        return column

    def _picked(self, action: str) -> None:
        self._state.environment = None if action == "own" else RADAR_ONLY

    def _dropped(self, event: Any) -> None:
        if event.new is not None:
            self._reading.start(partial(self._read, event.new, self._upload.filename))

    def _read(self, content: bytes, name: str, cancelled: threading.Event) -> Iterator[Paint]:
        environment = Environment(parse_sounding(content, name))

        def paint() -> None:
            self._state.environment, self._state.session.message = environment, ""

        yield paint

    def prepare(self, case: Case, environment: Environment | None) -> Paint:
        """Compute what the column shows for a case, off the event loop."""
        profile = environment.profile if environment else self._state.workspace.profile
        mirrored = "mirrored" in case.storm and bool(case.storm["mirrored"].item())
        seen = core.storm_profile(case.storm)  # by the model, on its own levels
        if profile is None:
            profile = seen
        elif mirrored:
            profile = mirror(profile)
        indices = None if profile is None else sounding_indices(profile)

        def value(name: str) -> float:
            return np.nan if indices is None else float(indices[name])

        rows = [(title, value(name) / scale, *rest) for title, name, scale, *rest in _INDICES]
        motions = {"RM": (value("bunkers_u"), value("bunkers_v"))}
        motions["storm"] = (
            case.storm["motion_u"].item(),
            case.storm["motion_v"].item() * (1 - 2 * mirrored),
        )
        optional = (
            self._editable
            and profile is not None
            and self._state.workspace.model.spec.sounding_optional
        )
        source = render(
            "source",
            source=sounding_source(case.storm, profile) + ", mirrored north for south" * mirrored,
            action="own" if environment else "none" if optional else "",
            remark=case.remark,
        )
        table = render("indices", rows=rows, layers=LAYERS)
        trace, cells = skewt.trace(profile), saliency_cells(seen, case.explanation)

        def paint() -> None:
            self._skewt.show(trace, indices)
            self._skewt.cells.data = cells
            self._hodograph.show(profile, motions)
            self._source.html, self._indices.html = source, table

        return paint
