"""How often the "untrained" sanity check passes a network that was never trained.

Run `python -m benchmarks.error_rate`. The test suite runs a few of the same trials.
"""

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import nn

from hookecho import core, data
from hookecho.core.explain.sanity.weights import reinitialise


def tiny_model(storms: xr.Dataset) -> core.Model:
    """Return a narrow network for these storms, after a single step of training."""
    widths = {"radar_maps": (8, 8), "sounding_maps": (4,), "dense": 16}
    return core.train(
        storms, core.Recipe(architecture=widths, epochs=1, epoch_size=32, check_size=5)
    )


def untrained(model: core.Model, seed: int) -> core.Model:
    """Return the network as PyTorch starts it or, for an odd seed, as He et al. (2015) do."""
    network = model.network()
    generator = torch.Generator().manual_seed(seed)
    for layer in network.modules():
        reinitialise(layer, generator)
        if seed % 2 and isinstance(layer, nn.Conv3d | nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, generator=generator)
            nn.init.zeros_(layer.bias)
    return model.with_network(network)


def outcomes(
    model: core.Model, storms: xr.Dataset, trials: int, method: str = "saliency", own: bool = False
) -> pd.DataFrame:
    """Check untrained networks on 8 storms: random ones or, if `own`, each one's highest rated."""
    rows = []
    for seed in range(trials):
        network = untrained(model, seed)
        order = np.random.default_rng(seed).permutation(storms.sizes["storm"])
        if own:
            order = np.argsort(-core.predict(network, storms).values)
        result = core.sanity_check(network, storms.isel(storm=order[:8]), method=method, seed=seed)
        rows.append({name: result.attrs[name] for name in ("outcome", "p_value")})
    return pd.DataFrame(rows)


def report(title: str, found: pd.DataFrame) -> None:
    """Print how many of the untrained networks ranked first, and how many passed."""
    first = (found["p_value"] <= 0.05).sum()
    passed = (found["outcome"] == "passed").sum()
    print(f"{title}: {first} of {len(found)} ranked first, and {passed} passed", flush=True)


if __name__ == "__main__":
    small = data.simulate_storms(1500, seed=5, size=8, heights=[1000, 2000, 6000, 10000]).load()
    tiny = tiny_model(small)
    report("Narrow, saliency, random storms", outcomes(tiny, small, 200))
    report("Narrow, saliency, its own top storms", outcomes(tiny, small, 200, own=True))
    report("Narrow, LRP, its own top storms", outcomes(tiny, small, 100, "lrp", own=True))
    full = data.simulate_storms(100, seed=5).load()
    found = outcomes(data.teaching_model(), full, 40, own=True)
    report("The paper's, saliency, its own top storms", found)
