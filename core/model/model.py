"""A model: a network, with the spec that says what it takes and gives."""

import copy
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
import xarray as xr
from dask.base import tokenize
from torch import Tensor, nn

from hookecho.core.dataset.schema import as_batch, is_simulated, scan_marks
from hookecho.core.model import region, resample
from hookecho.core.model.engine import Calibrated
from hookecho.core.model.fast.engines import FastEngine
from hookecho.core.model.held import blank_held, trial_inputs
from hookecho.core.model.probe import Neuron, Probe, parts
from hookecho.core.model.spec import Spec
from hookecho.core.model.withholding import why_unobserved
from hookecho.core.support.errors import HookechoError

RESULT_VERSION = 1
NEURON_MIDPOINT = 3.0
"""The z-score at which a neuron, taken as a forecast, stands at 50%."""


class Model:
    """A network, with the spec that says what it takes and what it forecasts.

    A model never changes, so threads and browsers can share one. Get one from `load_model`, `wrap`
    or `train`.

    Parameters
    ----------
    spec : Spec
        The fields, grid and scaling of each input, and the calibration and words of the output.
    network : torch.nn.Module
        It takes z-scores as (storm, field, *axes), one tensor for each input, and gives a logit for
        each storm. The model keeps a copy.
    trained_on : numpy.ndarray, optional
        The `scan_marks` of its training storms, where they are known.

    Attributes
    ----------
    spec : Spec
        As above.
    engine : Engine
        Gives calibrated logits and their gradients.

    Examples
    --------
    >>> from hookecho import data
    >>> data.teaching_model().spec.radar.shape
    (4, 12, 32, 32)
    """

    def __init__(
        self, spec: Spec, network: nn.Module, trained_on: np.ndarray | None = None
    ) -> None:
        self.spec = spec
        self.trained_on = trained_on
        self._network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
        self.engine = self._engine()
        self._probes: dict[str, FastEngine] = {}
        self._forecaster: Model | None = None

    def _engine(self) -> FastEngine:
        return FastEngine(
            Calibrated(self._network, self.spec.output.slope, self.spec.output.intercept)
        )

    def __repr__(self) -> str:
        return f"<Model {self.spec.name!r} {self.hash[:12]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"_forecaster": self._forecaster}
        return type(self), (self.spec, self._network, self.trained_on), state

    def __dask_tokenize__(self) -> str:
        return self.cache_key

    @property
    def forecast_engine(self) -> FastEngine:
        """The engine that decides which storms are withheld. For a neuron, it is the whole model's."""
        return (self._forecaster or self).engine

    def network(self) -> Any:
        """Return a new copy of the plain, uncalibrated network, in evaluation mode."""
        network = copy.deepcopy(self._network)
        for weight in network.parameters():
            # Keras keeps the seeds of its dropout layers among the parameters, as whole numbers.
            weight.requires_grad_(weight.is_floating_point())
        return network

    def revised(self, **changes: Any) -> Self:
        """Return the same network under a changed spec."""
        model = type(self)(self.spec.model_copy(update=changes), self._network, self.trained_on)
        if "output" not in changes:
            model.engine = self.engine  # Its graphs needn't be traced and checked again.
        return model

    def with_network(self, network: nn.Module) -> Self:
        """Return the same spec with a changed copy of the network."""
        return type(self)(self.spec, network)

    @cached_property
    def hash(self) -> str:
        """The SHA-256 of the weights, and of all in the spec that decides a forecast."""
        deciding = self.spec.model_dump(include={"radar", "sounding", "output"})
        digest = hashlib.sha256((json.dumps(deciding) + self.spec.wrapping).encode())
        for weight in self._hashed():
            digest.update(weight.detach().contiguous().numpy().tobytes())
        return digest.hexdigest()

    @cached_property
    def cache_key(self) -> str:
        """Text that changes whenever the forecasts might.

        The hash doesn't cover a network's code. So the key adds the version of the source files, and
        the network's answers to fixed noise, which reveal changes made anywhere else.
        """
        versions = [getattr(part, "code_version", "") for part in self._network.modules()]
        noise = trial_inputs(self.spec)
        answers = [f"{logit:.5g}" for logit in self.engine.logit(noise).flatten().tolist()]
        return tokenize(self.hash, versions, answers, self.spec.at)

    def _hashed(self) -> list[Tensor]:
        return [*self._network.parameters(), *self._network.buffers()]

    @property
    def levels(self) -> np.ndarray | None:
        """The heights at which it reads a sounding, if it reads one."""
        return np.array(self.spec.sounding.axes["level"]) if self.spec.sounding else None

    def blank_inputs(self) -> list[Tensor]:
        """Return one storm's inputs, without a storm axis: zeros, and then any held tensors."""
        return [torch.zeros(source.shape) for source in self.spec.inputs] + blank_held(self.spec)

    def require_map(self) -> None:
        """Refuse a network that gives no map."""
        if not self.spec.gives_map:
            raise HookechoError(
                f"{self.spec.name} gives one number a storm and no map, so it has no point to aim "
                "at; use a network whose spec has `reduce`"
            )

    @torch.no_grad()
    def logit_map(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return the logit at each cell of the inputs' horizontal grid, if the network gives a map."""
        adapter: Any = self._network
        return self.spec.output.slope * adapter.logit_map(*inputs) + self.spec.output.intercept

    def at(self, place: region.Place | None) -> Self:
        """Return the model whose forecast is that of one point or region of its map.

        Every function takes the result as it takes any model, and records the place as `at`.

        Parameters
        ----------
        place : dict, str or None
            For each horizontal axis, a coordinate or the two ends of a span, in the store's own
            units: `{"x": 3000, "y": (-1500, 4500)}`, or "x=3000,y=-1500:4500". A point is its
            nearest cell. A region is reduced as the whole map is. None is the whole map.

        Returns
        -------
        Model

        Raises
        ------
        HookechoError
            If the network gives no map, or the place isn't written like that.
        """
        text = None
        if place is not None:
            self.require_map()
            text = region.as_text(place, list(self.spec.radar.axes)[-2:])
        # The place is one more input, so the network and its engine are shared.
        return self._sharing_network(at=text)

    def trusted_on_gaps(self) -> Self:
        """Return the model as if it had been trained on gaps, so that none withholds a forecast."""
        return self._sharing_network(trained_on_gaps=True)

    def _sharing_network(self, **changes: Any) -> Self:
        model = object.__new__(type(self))
        vars(model).update(vars(self), spec=self.spec.model_copy(update=changes))
        vars(model).pop("cache_key", None)
        return model

    @property
    def engine_summary(self) -> str:
        """How forecasts and gradients are computed, with the reason if it is by plain autograd."""
        return self.engine.plan([x[None] for x in self.blank_inputs()]).summary

    @cached_property
    def kernels(self) -> dict[str, str]:
        """The layers that have kernels, in the order that they run: each name with its path."""
        network = self.network()
        ran = []
        for path, layer in parts(network).items():
            own = any(weight.ndim > 1 for weight in layer.parameters(recurse=False))
            if (own and hasattr(layer, "reset_parameters")) or hasattr(layer, "kernel_initializer"):
                name = path.removeprefix("keras/")
                layer.register_forward_hook(lambda *_, entry=(name, path): ran.append(entry))
        network(*(x[None] for x in self.blank_inputs()))
        return dict(ran)

    @property
    def layers(self) -> dict[str, str]:
        """The layers whose neurons can be read, in the same form as `kernels`."""
        return self.kernels

    @property
    def default_kernel(self) -> str:
        """The one of `kernels` to look into when none is named."""
        if not self.kernels:
            raise HookechoError(f"{self.spec.name} has no layer with weights to look into")
        return list(self.kernels)[max(len(self.kernels) - 2, 0)]

    @property
    def default_layer(self) -> str:
        """The one of `layers` to look into when none is named."""
        return self.default_kernel

    def downstream(self, kernel: str) -> list[str]:
        """Return a layer with kernels, and those that come after it."""
        return list(self.kernels)[list(self.kernels).index(kernel) :]

    def _probed(self, layer: str) -> Probe:
        if layer not in self.layers:
            raise HookechoError(
                f"the model has no layer {layer!r}; it has {', '.join(self.layers)}"
            )
        return Probe(self.network(), self.layers[layer])

    def probe(self, layer: str) -> Callable[[Sequence[Tensor]], np.ndarray]:
        """Return the function from inputs to a layer's activations, as (storm, neuron)."""
        if layer not in self._probes:
            self._probes[layer] = FastEngine(self._probed(layer))
        engine = self._probes[layer]
        return lambda inputs: engine.logit(inputs).numpy()

    def aimed_at(self, layer: str, neuron: int, mean: float = 0, deviation: float = 1) -> "Model":
        """Return a model whose logit is a neuron's z-score less 3, to explain or to optimise."""
        probe = self._probed(layer)
        if not 0 <= neuron < probe(*(x[None] for x in self.blank_inputs())).shape[1]:
            raise HookechoError(f"{layer} has no neuron {neuron}")
        event = f"neuron {neuron} of {layer}"
        scaling = {"slope": 1 / deviation, "intercept": -mean / deviation - NEURON_MIDPOINT}
        output = self.spec.output.model_copy(update={"event": event, **scaling})
        spec = self.spec.model_copy(update={"output": output, "gives_map": None, "at": None})
        aimed = Model(spec, Neuron(probe, neuron))
        aimed._forecaster = self._forecaster or self
        return aimed

    def has_seen(self, storms: xr.Dataset) -> np.ndarray:
        """Return whether each scan is known to be from a track that the model trained on."""
        known = np.empty(0, np.int64) if self.trained_on is None else self.trained_on
        return np.isin(scan_marks(storms), known)

    def caveat(self, storms: xr.Dataset) -> str:
        """Return what a reader must know before believing this model's number for these storms."""
        resampled = self.spec.resampling and {"y", "x"} <= storms.variables.keys()
        assumed = resample.remark(self.spec, as_batch(storms)) if resampled else ""
        aim = self.spec.at and f"The forecast is for {self.spec.at} of the map, and not the whole."
        sentences = (self._simulation_caveat(storms), self.spec.caveat, assumed, aim)
        return " ".join(filter(None, sentences))

    def _simulation_caveat(self, storms: xr.Dataset) -> str:
        if not self.spec.simulated:
            return "Simulated storms." if is_simulated(storms) else ""
        if is_simulated(storms):
            return "Teaching model, on simulated storms."
        return "Teaching model, trained on simulated storms: this is not a forecast."

    def provenance(
        self,
        storms: xr.Dataset,
        method: str,
        forecasts: Mapping[str, Any] | xr.Dataset | None = None,
    ) -> dict[str, Any]:
        """Return the attributes that every result carries.

        `forecasts` has each storm's `probability` and `sounding_used`. If it is given, `radar_alone`
        counts the forecasts that went without the sounding which the model takes. The caveat then
        says so, and says why if no storm has a forecast.
        """
        attrs = {
            "method": method,
            "result_version": RESULT_VERSION,
            "model": self.spec.name,
            "model_hash": self.hash,
            "simulated": int(is_simulated(storms)),
            "caveat": self.caveat(storms),
        }
        if self.spec.at:
            attrs["at"] = self.spec.at
        if "sounding_source" in storms.attrs:
            attrs["sounding_source"] = storms.attrs["sounding_source"]
        if forecasts is None:
            return attrs
        made = np.isfinite(np.asarray(forecasts["probability"]))
        unsounded = made & ~np.asarray(forecasts["sounding_used"], bool)
        alone = int(unsounded.sum()) if self.spec.sounding else 0
        remark = _radar_alone_remark(alone, int(made.sum()))
        if made.size and not made.any():
            remark = why_unobserved(self, storms)
            remark = remark and f"{remark[0].upper()}{remark[1:]}."
        return attrs | {"radar_alone": alone, "caveat": f"{attrs['caveat']} {remark}".strip()}


def _radar_alone_remark(alone: int, made: int) -> str:
    if not alone:
        return ""
    if made == 1:
        return "The forecast is from radar alone, without a sounding."
    verb = "is" if alone == 1 else "are"
    return f"{alone:,} of {made:,} forecasts {verb} from radar alone, without a sounding."
