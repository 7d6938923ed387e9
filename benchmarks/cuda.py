"""`python -m benchmarks.cuda`: whether a GPU agrees with the CPU, and how fast each trains."""

import timeit
from functools import partial

import torch

from benchmarks import plain
from hookecho import core, data

if __name__ == "__main__":
    model, storms = data.teaching_model(), data.simulate_storms(3000, seed=1)
    inputs = plain.z_scores(model, storms.isel(storm=slice(100)).load())
    plan = model.engine.plan(inputs)
    print(f"The engine is {plan.summary}.")
    engines = {"cpu": plan.one, "cuda": plan.many}
    (logit, gradients), (other, others) = (engine.gradient(inputs) for engine in engines.values())
    errors = (gradients[0] - others[0]).flatten(1).norm(dim=1) / gradients[0].flatten(1).norm(dim=1)
    print(torch.cuda.get_device_name(), f"beside {torch.get_num_threads()} CPU threads")
    print(
        f"Logits within {(logit - other).abs().max():.0e}; "
        f"gradients: median {errors.median():.0e}, worst {errors.max():.0e}"
    )
    recipe = core.Recipe(epochs=1, epoch_size=2048, check_size=30, calibrate=False)
    for device, engine in engines.items():
        gradient = min(timeit.repeat(partial(engine.gradient, inputs), number=1, repeat=3))
        start = timeit.default_timer()
        auc = core.train(storms, recipe, device=device).spec.scores["auc"]
        print(
            f"{device}: 100 gradients in {1000 * gradient:.0f} ms; "
            f"2,048 scans trained in {timeit.default_timer() - start:.0f} s, to AUC {auc:.2f}"
        )
