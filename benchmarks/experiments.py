"""`python -m benchmarks.experiments [optimisation] [what_if] [permutation]` prints the figures that
docs/experiments.md gives.

The first run of `optimisation` trains a second network, which takes about 8 minutes on one core. It
is kept in .cache/experiments.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import xarray as xr
from scipy import ndimage
from scipy.special import logit as log_odds
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from hookecho import core, data
from hookecho.core.dataset.cases import first_of_each_track, sample_rows
from hookecho.core.explain.what_if.dials import DIALS
from hookecho.core.model.inputs import model_window, read_batch
from hookecho.data import bundled
from hookecho.data.simulator.environment import Indices
from hookecho.data.simulator.labels import environment_score, tornado_probability

CACHE = Path(".cache/experiments")
FAR_CELLS = 6
ECHO_DBZ = 5


def independent_network() -> core.Model:
    """Return the teaching model's recipe, trained with another seed on other simulated storms."""
    if not (CACHE / "independent").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        recipe = bundled.TEACHING_RECIPE.model_copy(update={"seed": 1})
        storms = data.simulate_storms(300_000, seed=2021)
        core.train(storms, recipe, name="independent network").save(CACHE / "independent")
    return core.load_model(CACHE / "independent")


def _tensors(model: core.Model, storms: xr.Dataset) -> list[torch.Tensor]:
    return read_batch(model.spec, model_window(model.spec, storms), slice(None)).tensors


def _logit(model: core.Model, storms: xr.Dataset) -> np.ndarray:
    return log_odds(core.predict(model, storms).values)


def _features(model: core.Model, storms: xr.Dataset) -> np.ndarray:
    """Describe each field of each storm by the distributions of its values and of its roughness."""
    columns = []
    for scores in _tensors(model, storms):
        views = [scores, scores.diff(n=2, dim=-1).abs(), scores.diff(n=2, dim=2).abs()]
        for view in views:
            quantiles = np.quantile(view.flatten(2).numpy(), [0.01, 0.1, 0.5, 0.9, 0.99], axis=2)
            # Rounding stops the classifier from reading the last bits of a float.
            columns.append(quantiles.transpose(1, 0, 2).reshape(len(scores), -1).round(3))
    return np.hstack(columns)


def _told_apart(made: np.ndarray, actual: np.ndarray) -> float:
    """Return the cross-validated AUC of a random forest that tells two sets of features apart."""
    is_made = np.r_[np.ones(len(made)), np.zeros(len(actual))]
    forest = RandomForestClassifier(100, random_state=0)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    found = cross_val_predict(
        forest, np.vstack([made, actual]), is_made, cv=folds, method="predict_proba"
    )
    return roc_auc_score(is_made, found[:, 1])


def _matched_members(archive: xr.Dataset, made: xr.Dataset, modes: np.ndarray) -> xr.Dataset:
    """Return for each made storm an actual one of the same mode, with the nearest forecast.

    Each is from a track of its own, which none of the made storms came from.
    """
    forecasts = log_odds(bundled.archive_forecasts().values)
    tracks = archive["track"].values
    is_free = ~pd.Series(tracks).isin(made["track"].values).to_numpy()
    rows = []
    for wanted, mode in zip(log_odds(made["probability"].values), modes, strict=True):
        distance = np.where(
            is_free & (archive["mode"].values == mode), np.abs(forecasts - wanted), np.inf
        )
        rows.append(distance.argmin())
        is_free &= tracks != tracks[rows[-1]]
    return archive.isel(storm=rows).load()


def _far_echo(before: xr.Dataset, after: xr.Dataset) -> int:
    """Count the cells that have gained an echo, far from any that there was."""
    count = 0
    for old, new in zip(before["reflectivity"].values, after["reflectivity"].values, strict=True):
        is_far = ndimage.distance_transform_edt(old < ECHO_DBZ) >= FAR_CELLS
        count += int((is_far & (new > old + 0.1)).sum())
    return count


def optimisation(model: core.Model, archive: xr.Dataset) -> None:
    other = independent_network()
    like = core.SimilarStorms(model, archive)
    methods = {"storm-like": {"like": like}, "as published": core.PRESETS["as-published"]}
    for name, target in (("best-hits", 0.0), ("best-nulls", 1.0)):
        rows = core.case_set(archive, bundled.archive_forecasts(), name)
        storms = archive.isel(storm=rows).load()
        # A null that has been raised is compared with supercells, as nearly all such storms are.
        modes = np.full(len(rows), "supercell") if target else storms["mode"].values
        print(f"{name}, from {core.predict(model, storms).mean().item():.2%}")
        for method, settings in methods.items():
            start = time.process_time()
            result = core.optimize(model, storms, target, **settings)
            seconds = (time.process_time() - start) / len(rows)
            felt, own = ((_logit(m, result) - _logit(m, storms)).sum() for m in (other, model))
            broken = core.realism(model, storms, result)
            actual = _features(model, _matched_members(archive, result, modes))
            found = result["probability"]
            print(
                f"  {method}: mean {found.mean().item():.1%} ({found.min().item():.1%} to "
                f"{found.max().item():.1%}); the other network feels {felt / own:.0%}; "
                f"classifier's AUC {_told_apart(_features(model, result), actual):.2f}, and "
                f"{_told_apart(_features(model, storms), actual):.2f} for the originals; "
                f"{_far_echo(storms, result)} far cells with new echo; "
                f"{broken['violations'].sum().item()} values out of bounds; "
                f"{broken['new_superadiabatic_layers'].sum().item()} new superadiabatic layers; "
                f"humidities disagree by {broken['humidity_mismatch'].max().item():.1%}; "
                f"{seconds:.2f} s of CPU a storm"
            )
            terms = [core.storm_summary(x.isel(storm=slice(0, None, 5))) for x in (storms, result)]
            print(
                "   ",
                {k: [f"{x[k].median().item():.4g}" for x in terms] for k in terms[0]},
                flush=True,
            )


def _true_logit(storms: xr.Dataset, name: str, setting: float) -> np.ndarray:
    """Return the simulator's own logit, had the driver behind a dial been changed as it says."""
    rotation = storms["low_level_rotation"].values
    top = storms["echo_top"].values
    environment = storms["environment"].values
    if name == "rotation":
        rotation = rotation * setting
    elif name == "depth":
        top = 2000 + (top - 2000) * setting
    else:
        terms = core.storm_summary(core.turn_dials(storms, **{name: setting}))
        names = ("cape", "lcl_height", "helicity_1km", "shear_6km")
        environment = environment_score(Indices(*(terms[each].values for each in names)))
    return log_odds(tornado_probability(rotation, top, storms["discreteness"].values, environment))


def what_if(model: core.Model, archive: xr.Dataset) -> None:
    """Compare the change in logit, from half way down each dial to half way up, with the true one."""
    supercells = first_of_each_track(archive, np.flatnonzero(archive["mode"] == "supercell"))
    storms = archive.isel(storm=supercells[:60]).load()
    curves = core.what_if(model, storms)
    for name, dial in DIALS.items():
        found = np.diff(curves["logit"].sel(dial=name).values[:, [2, 6]])[:, 0]
        low, high = dial.notches[[2, 6]]
        true = _true_logit(storms, name, high) - _true_logit(storms, name, low)
        print(
            f"{name}, {low:g} to {high:g}: the true sign in {np.mean(found * true > 0):.0%} of "
            f"{len(true)} supercells; mean change {found.mean():+.2f}, against {true.mean():+.2f}",
            flush=True,
        )


@torch.no_grad()
def _plain_permutation(model: core.Model, storms: xr.Dataset, by: str) -> None:
    """Run both tests as a plain PyTorch loop would, with the single pass as the first of several."""
    network = model.network()
    tensors = _tensors(model, storms)
    labels = storms["label"].values
    groups = [(0, (slice(None), slice(None), k)) for k in range(tensors[0].shape[2])]
    if by == "field":
        groups = [(i, (slice(None), k)) for i, x in enumerate(tensors) for k in range(x.shape[1])]

    def shuffled(group: tuple) -> list[torch.Tensor]:
        source, place = group
        changed = [*tensors]
        changed[source] = tensors[source].clone()
        changed[source][place] = tensors[source][place][torch.randperm(len(labels))]
        return changed

    def auc(inputs: list[torch.Tensor]) -> float:
        blocks = zip(*(x.split(16) for x in inputs), strict=True)
        return roc_auc_score(labels, torch.cat([network(*block) for block in blocks]))

    auc(tensors)
    while groups:
        winner = groups.pop(np.argmin([auc(shuffled(group)) for group in groups]))
        tensors = shuffled(winner)


def permutation(model: core.Model, archive: xr.Dataset) -> None:
    found = core.permutation_importance(model, archive)
    print(f"AUC {found['auc'].item():.3f}")
    print(found[["rank", "importance", "multi_pass"]].to_pandas().sort_values("rank").round(3))
    for by, count in (("field", 96), ("height", 48)):
        storms = archive.isel(storm=sample_rows(archive, count)).load()
        start = time.process_time()
        core.permutation_importance(model, storms, by)
        middle = time.process_time()
        _plain_permutation(model, storms, by)
        ours = middle - start
        plain = time.process_time() - middle
        print(
            f"By {by}, {count} scans: {ours:.1f} s of CPU against {plain:.1f} s, {plain / ours:.1f}x"
        )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (optimisation, what_if, permutation)}
    for part in sys.argv[1:] or parts:
        parts[part](data.teaching_model(), data.default_archive())
