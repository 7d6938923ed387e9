"""Variant studies against a plain serial loop that fits and describes the same models.

The loop may use both cores. It is timed on one member of each kind, and scaled to the study.
"""

import tempfile
import timeit
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from benchmarks.timing import Result
from hookecho import core, data
from hookecho.core.variants import networks
from hookecho.core.variants.rain import RainTask

STUDIES = {"rain-cnn1": 4000, "rain-logistic": 1200, "rain-resnet18": 400}


def _inputs(task: RainTask, validation: bool) -> tuple[np.ndarray, np.ndarray]:
    rows = task.rows(validation)
    x = task.fields(rows).values
    return (x - x.mean((0, 2, 3), keepdims=True)) / x.std((0, 2, 3), keepdims=True), task.wet[rows]


def _network(task: RainTask) -> nn.Module:
    if task.model == "resnet18":
        return networks.resnet18([3])
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * (task.window // 4) ** 2, 1), nn.Flatten(0)),
    )


def _plain_member(task: RainTask, described_on: RainTask | None) -> Any:
    (x, y), (held_out, _) = _inputs(task, False), _inputs(task, True)
    if task.model == "logistic":
        fit = LogisticRegression(C=task.c, solver="liblinear").fit(x.reshape(len(x), -1), y)
        fit.predict_proba(held_out.reshape(len(held_out), -1))
        return np.abs(fit.coef_).reshape(x.shape[1:]).mean(axis=0)
    network, inputs, targets = _network(task), torch.tensor(x), torch.tensor(y).float()
    optimiser = torch.optim.Adam(network.parameters())
    for _ in range(task.epochs):
        for rows in torch.randperm(len(x)).split(32):
            optimiser.zero_grad()
            logit = network(inputs[rows])
            nn.functional.binary_cross_entropy_with_logits(logit, targets[rows]).backward()
            optimiser.step()
    network.eval()
    with torch.no_grad():
        torch.cat([network(block) for block in torch.tensor(held_out).split(32)])
    samples = torch.tensor(_inputs(described_on, False)[0]) if described_on else inputs
    blocks = (block.clone().requires_grad_() for block in samples.split(32))
    return sum(torch.autograd.grad(network(b).sum(), b)[0].abs().sum((0, 1)) for b in blocks)


def _plain_study(study: core.Study) -> float:
    counts, examples = Counter(m.kind for m in study.members), {m.kind: m for m in study.members}
    return sum(
        counts[kind] * timeit.timeit(partial(_plain_member, m.task, m.described_on), number=1)
        for kind, m in examples.items()
    )


def run() -> Iterator[Result]:
    torch.optim.Adam([torch.zeros(1)])  # its imports are no part of the loop
    for name, samples in STUDIES.items():
        study = data.read_study(name, methods=["saliency"], samples=samples)
        with tempfile.TemporaryDirectory() as folder:
            ours = timeit.timeit(partial(core.run_study, study, folder), number=1)
        job = f"{study.title}: 20 models of {samples:,} samples"
        yield Result(job, ours, _plain_study(study), 2, "with Dask's start; baseline scaled from 4")
