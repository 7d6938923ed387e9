"""A trained model, and its folder of weights and spec."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import xarray as xr

from hookecho.core.errors import HookechoError, checked, naming
from hookecho.core.files import PathOrText, writing
from hookecho.core.model.engine import Engine
from hookecho.core.model.frozen import FrozenNetwork
from hookecho.core.model.network import TornadoNet
from hookecho.core.model.spec import Spec
from hookecho.core.storms import is_simulated

SPEC_FILE = "spec.json"
WEIGHTS_FILE = "weights.safetensors"
RESULT_VERSION = 1


class Model:
    """A spec with its weights. It never changes, so threads and browsers can share one."""

    def __init__(self, spec: Spec, weights: dict[str, torch.Tensor]) -> None:
        self.spec = spec
        self.weights = {
            name: tensor.detach().to("cpu", copy=True).contiguous()
            for name, tensor in weights.items()
        }
        self.engine: Engine = FrozenNetwork(self.network(), spec)

    def __repr__(self) -> str:
        return f"<Model {self.spec.name!r} {self.hash[:12]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.spec, self.weights)

    def __dask_tokenize__(self) -> str:
        return self.hash

    def network(self) -> TornadoNet:
        """A new copy of the plain, uncalibrated network, in evaluation mode."""
        with torch.device("meta"):
            network = TornadoNet(self.spec)
        copies = {name: tensor.clone() for name, tensor in self.weights.items()}
        network.load_state_dict(copies, assign=True)
        return network.eval()

    @property
    def levels(self) -> np.ndarray | None:
        """The heights at which it reads a sounding, if it reads one."""
        return np.array(self.spec.sounding.axes["level"]) if self.spec.sounding else None

    def revised(self, **changes: Any) -> "Model":
        """The same weights under a changed spec."""
        return Model(self.spec.model_copy(update=changes), self.weights)

    @cached_property
    def hash(self) -> str:
        """SHA-256 of everything that decides a forecast."""
        deciding = self.spec.model_dump(include={"radar", "sounding", "output"})
        digest = hashlib.sha256(json.dumps(deciding).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].numpy().tobytes())
        return digest.hexdigest()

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

    def save(self, folder: PathOrText, overwrite: bool = False) -> None:
        """Write the model's folder."""
        with writing(folder, overwrite, marker=SPEC_FILE) as draft:
            draft.mkdir()
            (draft / WEIGHTS_FILE).write_bytes(safetensors.torch.save(self.weights))
            (draft / SPEC_FILE).write_text(self.spec.model_dump_json(indent=1) + "\n", "utf-8")


def load_model(folder: PathOrText) -> Model:
    """Open a model's folder. Nothing in it is executed or unpickled."""
    spec_file, weights_file = Path(folder, SPEC_FILE), Path(folder, WEIGHTS_FILE)
    for file in (spec_file, weights_file):
        if not file.is_file():
            raise HookechoError(
                f"{folder}: has no {file.name}; give a folder that `hookecho train` wrote"
            )
    with naming(spec_file):
        try:
            values = json.loads(spec_file.read_bytes())
        except ValueError as error:
            raise HookechoError(f"is not valid JSON ({error}); restore it from a copy") from error
        spec = checked(Spec, values)
    try:
        return Model(spec, safetensors.torch.load_file(weights_file))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise HookechoError(
            f"{weights_file}: is damaged or belongs to another spec; restore it from a copy"
        ) from error
