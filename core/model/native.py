"""Models of the paper's architecture, and their folders of weights and spec."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
from torch import Tensor

from hookecho.core.model.model import Model
from hookecho.core.model.network import TornadoNet
from hookecho.core.model.spec import Spec
from hookecho.core.support.errors import HookechoError, checked, decoding, naming
from hookecho.core.support.files import PathOrText, read_settings, writing
from hookecho.core.support.folders import MODEL_MARKER

SPEC_FILE = MODEL_MARKER
WEIGHTS_FILE = "weights.safetensors"
TRACKS_FILE = "trained_on.safetensors"


class NativeModel(Model):
    """A model of the paper's architecture. Its layers are known, so they have plain names."""

    @classmethod
    def from_weights(
        cls, spec: Spec, weights: dict[str, Tensor], trained_on: np.ndarray | None = None
    ) -> "NativeModel":
        """Return the model that has these weights."""
        network = TornadoNet.empty(spec)
        state = {name: weight.contiguous() for name, weight in weights.items()}
        network.load_state_dict(state, assign=True)
        return cls(spec, network, trained_on)

    def _hashed(self) -> list[Tensor]:
        return [weight for _, weight in sorted(self._network.state_dict().items())]

    @property
    def cache_key(self) -> str:
        return self.hash

    @property
    def _branches(self) -> list[tuple[int, ...]]:
        """The widths of the blocks of each branch."""
        return [self.spec.architecture.radar_maps, self.spec.architecture.sounding_maps]

    @cached_property
    def _blocks(self) -> dict[str, tuple[int, int]]:
        """The branch and the depth of each convolutional block, by its name."""
        return {
            f"{name} {depth + 1}": (branch, depth)
            for branch, name in enumerate(("radar", "sounding")[: len(self.spec.inputs)])
            for depth in range(len(self._branches[branch]))
        }

    @cached_property
    def kernels(self) -> dict[str, str]:
        blocks = {name: "branches.{}.{}.0".format(*at) for name, at in self._blocks.items()}
        return blocks | {"dense": "head.0", "output": "head.4"}

    @property
    def layers(self) -> dict[str, str]:
        blocks = {name: "branches.{}.{}".format(*at) for name, at in self._blocks.items()}
        return blocks | {"dense": "head.3"}

    @property
    def default_kernel(self) -> str:
        return f"radar {len(self._branches[0])}"

    def downstream(self, kernel: str) -> list[str]:
        beside = "sounding" if kernel.startswith("radar") else "radar"
        return [name for name in super().downstream(kernel) if not name.startswith(beside)]

    def save(self, folder: PathOrText, overwrite: bool = False) -> None:
        """Write the model's folder. With `overwrite`, only another model's own files are replaced."""
        weights = {name: value.contiguous() for name, value in self._network.state_dict().items()}
        with writing(folder, overwrite, marker=SPEC_FILE) as draft:
            draft.mkdir()
            (draft / WEIGHTS_FILE).write_bytes(safetensors.torch.save(weights))
            (draft / SPEC_FILE).write_text(self.spec.model_dump_json(indent=1) + "\n", "utf-8")
            if self.trained_on is not None:
                marks = safetensors.numpy.save({"marks": self.trained_on})
                (draft / TRACKS_FILE).write_bytes(marks)


def load_folder(folder: PathOrText) -> NativeModel:
    """Open a model's folder. Nothing in it is executed or unpickled."""
    spec_file = Path(folder, SPEC_FILE)
    weights_file = Path(folder, WEIGHTS_FILE)
    tracks = Path(folder, TRACKS_FILE)
    for file in (spec_file, weights_file):
        if not file.is_file():
            raise HookechoError(
                f"{folder}: has no {file.name}; give a folder that `hookecho train` wrote, "
                "or the .toml spec of your own model"
            )
    values = read_settings(spec_file, json.loads, "JSON")
    with naming(spec_file):
        spec = checked(Spec, values)
    with decoding(f"{tracks}: is damaged; restore it from a copy"):
        marks = safetensors.numpy.load_file(tracks)["marks"] if tracks.exists() else None
    with decoding(f"{weights_file}: is damaged or belongs to another spec; restore it from a copy"):
        return NativeModel.from_weights(spec, safetensors.torch.load_file(weights_file), marks)
