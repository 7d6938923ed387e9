"""A network whose forecast can be worked out by hand, for tests of unobserved air."""

import numpy as np
import torch
from torch import nn

from hookecho import core, data

HEIGHTS = [1000, 2000, 3000, 4000]


def low_model(**keys):
    """Its logit is the mean reflectivity at 1 km, in tens of dBZ, less 4."""
    linear = nn.Linear(4 * 8 * 8, 1)
    linear.weight.data = torch.eye(1, 4).repeat_interleave(64, dim=1) / 640
    linear.bias.data.fill_(-4)
    fields = [{"name": "reflectivity", "units": "dBZ"}]
    radar = {"size": 8, "heights": HEIGHTS, "axes": ["height", "y", "x"], "fields": fields}
    network = nn.Sequential(nn.Flatten(), linear)
    return core.wrap(network, radar=radar, output={"kind": "logit"}, **keys)


def low_storms(*profiles):
    """Storms whose reflectivity is the same all over each height."""
    storms = data.simulate_storms(len(profiles), size=8, heights=HEIGHTS).load()
    storms["reflectivity"][:] = np.float32(profiles)[..., None, None]
    return storms
