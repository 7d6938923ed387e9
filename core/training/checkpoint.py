"""The state of a training run between epochs, in one safetensors file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from hookecho.core.support.errors import HookechoError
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
        groups: dict[str, Any] = {}
        try:
            with safetensors.safe_open(path, "pt") as file:
                notes = file.metadata() or {}
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key)
        except safetensors.SafetensorError as error:
            raise HookechoError(
                f"{path}: is not a checkpoint; delete it to start afresh"
            ) from error
        if notes.get("job") != self.job:
            raise HookechoError(
                f"{path}: is from a run with other storms or settings; "
                "repeat those, or delete it to start afresh"
            )
        self.network.load_state_dict(groups.pop("now"))
        self.best = groups.pop("best")
        self.history = json.loads(notes["history"])
        # Fused Adam needs each moment laid out in memory as its weight is.
        moments = {
            index: {
                name: value if name == "step" else torch.empty_like(weight).copy_(value)
                for name, value in groups[str(index)].items()
            }
            for index, weight in enumerate(self.network.parameters())
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
