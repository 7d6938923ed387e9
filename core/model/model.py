"""A model: a network, with the spec that says what it takes and gives."""

import copy
import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
import xarray as xr
from torch import Tensor, nn

from hookecho.core.dataset.schema import is_simulated, scan_marks
from hookecho.core.model.engine import Autograd, Calibrated, Engine
from hookecho.core.model.probe import Neuron, Probe, parts
from hookecho.core.model.spec import Spec
from hookecho.core.support.errors import HookechoError

RESULT_VERSION = 1
NEURON_MIDPOINT = 3.0
"""The z-score at which a neuron, taken as a forecast, stands at 50%."""


class Model:
    """It never changes, so threads and browsers can share one.

    `network` takes z-scores as (storm, field, *axes), one tensor an input, and gives a logit a storm.
    `trained_on` holds the `scan_marks` of its training storms, where they are known.
    """

    def __init__(
        self, spec: Spec, network: nn.Module, trained_on: np.ndarray | None = None
    ) -> None:
        self.spec, self.trained_on = spec, trained_on
        self._network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
        self.engine = self._engine()

    def _engine(self) -> Engine:
        return Autograd(
            Calibrated(self._network, self.spec.output.slope, self.spec.output.intercept)
        )

    def __repr__(self) -> str:
        return f"<Model {self.spec.name!r} {self.hash[:12]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.spec, self._network, self.trained_on)

    def __dask_tokenize__(self) -> str:
        return self.hash

    def network(self) -> Any:
        """A new copy of the plain, uncalibrated network, in evaluation mode."""
        return copy.deepcopy(self._network).requires_grad_(True)

    def revised(self, **changes: Any) -> Self:
        """The same network under a changed spec."""
        return type(self)(self.spec.model_copy(update=changes), self._network, self.trained_on)

    def with_network(self, network: nn.Module) -> Self:
        """The same spec, for a changed copy of the network."""
        return type(self)(self.spec, network)

    @cached_property
    def hash(self) -> str:
        """SHA-256 of everything that decides a forecast."""
        deciding = self.spec.model_dump(include={"radar", "sounding", "output"})
        digest = hashlib.sha256((json.dumps(deciding) + self.spec.wrapping).encode())
        for weight in self._hashed():
            digest.update(weight.detach().contiguous().numpy().tobytes())
        return digest.hexdigest()

    def _hashed(self) -> list[Tensor]:
        return [*self._network.parameters(), *self._network.buffers()]

    @property
    def levels(self) -> np.ndarray | None:
        """The heights at which it reads a sounding, if it reads one."""
        return np.array(self.spec.sounding.axes["level"]) if self.spec.sounding else None

    def blank_inputs(self) -> list[Tensor]:
        """One storm's inputs, all zeros and without a storm axis."""
        return [torch.zeros(source.shape) for source in self.spec.inputs]

    @cached_property
    def kernels(self) -> dict[str, str]:
        """The layers that have kernels, in the order that they run: each name with its path."""
        network, ran = self.network(), []
        for path, layer in parts(network).items():
            own = any(weight.ndim > 1 for weight in layer.parameters(recurse=False))
            if (own and hasattr(layer, "reset_parameters")) or hasattr(layer, "kernel_initializer"):
                name = path.removeprefix("keras/")
                layer.register_forward_hook(lambda *_, entry=(name, path): ran.append(entry))
        network(*(x[None] for x in self.blank_inputs()))
        return dict(ran)

    @property
    def layers(self) -> dict[str, str]:
        """The layers whose neurons can be read, likewise."""
        return self.kernels

    @property
    def default_kernel(self) -> str:
        if not self.kernels:
            raise HookechoError(f"{self.spec.name} has no layer with weights to look into")
        return list(self.kernels)[max(len(self.kernels) - 2, 0)]

    @property
    def default_layer(self) -> str:
        return self.default_kernel

    def downstream(self, kernel: str) -> list[str]:
        """A layer with kernels, and those that come after it."""
        return list(self.kernels)[list(self.kernels).index(kernel) :]

    def _probed(self, layer: str) -> Probe:
        if layer not in self.layers:
            raise HookechoError(
                f"the model has no layer {layer!r}; it has {', '.join(self.layers)}"
            )
        return Probe(self.network(), self.layers[layer])

    def probe(self, layer: str) -> Callable[[Sequence[Tensor]], np.ndarray]:
        """The function from inputs to a layer's activations, as (storm, neuron)."""
        engine = Autograd(self._probed(layer))
        return lambda inputs: engine.logit(inputs).numpy()

    def aimed_at(self, layer: str, neuron: int, mean: float = 0, deviation: float = 1) -> "Model":
        """A model whose logit is a neuron's z-score less 3, to explain or optimise like any other."""
        probe = self._probed(layer)
        if not 0 <= neuron < probe(*(x[None] for x in self.blank_inputs())).shape[1]:
            raise HookechoError(f"{layer} has no neuron {neuron}")
        event = f"neuron {neuron} of {layer}"
        scaling = {"slope": 1 / deviation, "intercept": -mean / deviation - NEURON_MIDPOINT}
        output = self.spec.output.model_copy(update={"event": event, **scaling})
        return Model(self.spec.model_copy(update={"output": output}), Neuron(probe, neuron))

    def has_seen(self, storms: xr.Dataset) -> np.ndarray:
        """Whether each scan is known to be from a track that the model trained on."""
        known = np.empty(0, np.int64) if self.trained_on is None else self.trained_on
        return np.isin(scan_marks(storms), known)

    def caveat(self, storms: xr.Dataset) -> str:
        """What a reader must know before believing this model's number for these storms."""
        if not self.spec.simulated:
            return "Simulated storms." if is_simulated(storms) else ""
        if is_simulated(storms):
            return "Teaching model, on simulated storms."
        return "Teaching model, trained on simulated storms: this is not a forecast."

    def provenance(self, storms: xr.Dataset, method: str) -> dict[str, Any]:
        """The attributes that every result carries."""
        inherited = {key: storms.attrs[key] for key in ["sounding_source"] if key in storms.attrs}
        return {
            "method": method,
            "result_version": RESULT_VERSION,
            "model": self.spec.name,
            "model_hash": self.hash,
            "simulated": int(is_simulated(storms)),
            "caveat": self.caveat(storms),
            **inherited,
        }
