"""The state of a training run between epochs, in one safetensors file."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
import torch

from hookecho.core.support.errors import HookechoError, decoding
from hookecho.core.support.files import writing

Weights = dict[str, torch.Tensor]


@dataclass
class Run:
    """A network in training. `job` identifies its storms and its recipe."""

    job: str
    network: torch.nn.Module
    optimiser: torch.optim.Optimizer
    best: Weights = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)

    def save(self, path: Path) -> None:
        """Write the run to a file, which keeps the earlier epoch if the write fails."""
        groups = {"now": self.network.state_dict(), "best": self.best}
        groups |= self.optimiser.state_dict()["state"]
        tensors = {
            f"{group}/{name}": tensor.cpu().contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        notes = {"format_version": "1", "job": self.job, "history": json.dumps(self.history)}
        with writing(path, overwrite=True) as draft:
            draft.write_bytes(safetensors.torch.save(tensors, notes))

    def resume(self, path: Path) -> None:
        """Take up the run in a file, or refuse one that is of another job."""
        with decoding(f"{path}: is damaged, or is not a checkpoint; delete it to start afresh"):
            with safetensors.safe_open(path, "pt") as file:
                notes = file.metadata()
            if notes["job"] != self.job:
                raise HookechoError(
                    f"{path}: is from a run with other storms or settings; "
                    "repeat those, or delete it to start afresh"
                )
            groups: dict[str, Weights] = {}
            for key, tensor in safetensors.torch.load_file(path).items():
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = tensor
            self.history = json.loads(notes["history"])
            self._restore(groups)

    def _restore(self, groups: dict[str, Weights]) -> None:
        self.best = groups["best"]
        self.network.load_state_dict(self.best)  # This checks its names and shapes.
        self.network.load_state_dict(groups["now"])
        # Fused Adam needs each moment laid out in memory as its weight is.
        moments = {}
        for index, weight in enumerate(self.network.parameters()):
            saved = groups[str(index)]
            moments[index] = {"step": saved["step"]}
            for name in ("exp_avg", "exp_avg_sq"):
                moments[index][name] = torch.empty_like(weight).copy_(saved[name])
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
