"""A variant study against a plain serial loop that fits and describes the same models."""

import tempfile
import timeit
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from benchmarks.timing import Result
from hookecho import core, data
from hookecho.core.variants.rain import RainTask


def _inputs(task: RainTask, validation: bool) -> tuple[np.ndarray, np.ndarray]:
    rows = task.rows(validation)
    x = task.fields(rows).values
    return (x - x.mean((0, 2, 3), keepdims=True)) / x.std((0, 2, 3), keepdims=True), task.wet[rows]


def _plain_member(task: RainTask, described_on: RainTask) -> np.ndarray:
    (x, y), (held_out, _) = _inputs(task, False), _inputs(task, True)
    if task.model == "logistic":
        fit = LogisticRegression(solver="liblinear").fit(x.reshape(len(x), -1), y)
        fit.predict_proba(held_out.reshape(len(held_out), -1))
        return np.abs(fit.coef_).reshape(x.shape[1:]).mean(axis=0)
    network = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * (task.window // 4) ** 2, 1)),
    )
    optimiser, inputs, targets = (
        torch.optim.Adam(network.parameters()),
        torch.tensor(x),
        torch.tensor(y).float(),
    )
    for _ in range(task.epochs):
        for rows in torch.randperm(len(x)).split(32):
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(
                network(inputs[rows])[:, 0], targets[rows]
            ).backward()
            optimiser.step()
    with torch.no_grad():
        network(torch.tensor(held_out))
    samples = inputs if described_on is task else torch.tensor(_inputs(described_on, False)[0])
    blocks = [block.clone().requires_grad_() for block in samples.split(32)]
    return sum(
        torch.autograd.grad(network(b).sum(), b)[0].abs().sum((0, 1)) for b in blocks
    ).numpy()


def run() -> Iterator[Result]:
    for name, samples in (("rain-cnn1", 800), ("rain-logistic", 800)):
        study = data.read_study(name, methods=["saliency"], samples=samples)
        with tempfile.TemporaryDirectory() as folder:
            ours = timeit.timeit(lambda: core.run_study(study, folder), number=1)  # noqa: B023
        tasks = [(member.task, member.described_on or member.task) for member in study.members]
        baseline = timeit.timeit(lambda: [_plain_member(*each) for each in tasks], number=1)  # noqa: B023
        yield Result(
            f"Study {name}, 20 models of {samples:,} samples",
            ours,
            baseline,
            2,
            "includes starting Dask",
        )
