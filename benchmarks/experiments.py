"""`python -m benchmarks.experiments [PART...]` prints the figures of docs/experiments.md.

The parts are optimisation, what_if, permutation and first_picture.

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
from hookecho.dashboard.state.library import Store
from hookecho.data import bundled
from hookecho.data.simulator.environment import Indices
from hookecho.data.simulator.labels import environment_score, tornado_probability
from tests.pages.inline import library_of, open_tab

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
    """Return for each made storm two actual ones of the same mode, with the nearest forecasts.

    Each is from a track of its own, which none of the made storms came from.
    """
    forecasts = log_odds(bundled.archive_forecasts().values)
    tracks = archive["track"].values
    is_free = ~pd.Series(tracks).isin(made["track"].values).to_numpy()
    rows = []
    for wanted, mode in zip(log_odds(made["probability"].values), modes, strict=True):
        for _ in range(2):
            is_candidate = is_free & (archive["mode"].values == mode)
            rows.append(np.where(is_candidate, np.abs(forecasts - wanted), np.inf).argmin())
            is_free &= tracks != tracks[rows[-1]]
    return archive.isel(storm=rows).load()


def _far_echo(before: xr.Dataset, after: xr.Dataset) -> int:
    """Count the cells that have gained an echo, far from any that there was."""
    count = 0
    for old, new in zip(before["reflectivity"].values, after["reflectivity"].values, strict=True):
        is_far = ndimage.distance_transform_edt(old < ECHO_DBZ) >= FAR_CELLS
        count += int((is_far & (new > old + 0.1)).sum())
    return count


def _realism(model: core.Model, storms: xr.Dataset, result: xr.Dataset, actual: xr.Dataset) -> dict:
    members = _features(model, actual)
    broken = core.realism(model, storms, result)
    return {
        "classifier's AUC": _told_apart(_features(model, result), members[::2]),
        "the same for other actual storms": _told_apart(members[1::2], members[::2]),
        "far cells with new echo": _far_echo(storms, result),
        "values out of bounds": broken["violations"].sum().item(),
        "new superadiabatic layers": broken["new_superadiabatic_layers"].sum().item(),
        "humidities disagree by": broken["humidity_mismatch"].max().item(),
    }


def _terms(storms: xr.Dataset) -> dict:
    """Return the medians of a forecaster's terms, over every fifth storm."""
    return core.storm_summary(storms.isel(storm=slice(0, None, 5))).to_pandas().median().to_dict()


def optimisation(model: core.Model, archive: xr.Dataset) -> None:
    other = independent_network()
    methods = {
        "storm-like": {"like": core.SimilarStorms(model, archive)},
        "plain": core.PRESETS["default"],
        "as published": core.PRESETS["as-published"],
    }
    for name, target in (("best-hits", 0.0), ("best-nulls", 1.0)):
        rows = core.case_set(archive, bundled.archive_forecasts(), name)
        storms = archive.isel(storm=rows).load()
        # A null that has been raised is compared with supercells, as nearly all such storms are.
        modes = np.full(len(rows), "supercell") if target else storms["mode"].values
        table = {"original": {"mean probability": core.predict(model, storms).mean().item()}}
        table["original"] |= _terms(storms)
        for method, settings in methods.items():
            start = time.process_time()
            result = core.optimize(model, storms, target, **settings)
            seconds = time.process_time() - start
            felt, own = ((_logit(m, result) - _logit(m, storms)).sum() for m in (other, model))
            table[method] = {
                "mean probability": result["probability"].mean().item(),
                "furthest from the target": np.abs(result["probability"] - target).max().item(),
                "share that the other network feels": felt / own,
                **_realism(model, storms, result, _matched_members(archive, result, modes)),
                **_terms(result),
                "CPU seconds a storm": seconds / len(rows),
            }
        print(
            name, pd.DataFrame(table).to_string(float_format="{:.4g}".format), sep="\n", flush=True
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
            f"{len(true)} supercells; mean change {found.mean():+.3f}, against {true.mean():+.3f}",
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
    table = found[["rank", "importance", "multi_pass"]].to_pandas().sort_values("rank")
    print(table.round(3).to_string())
    for by, count in (("field", 100), ("height", 100)):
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


def first_picture(model: core.Model, archive: xr.Dataset) -> None:
    """Time the Optimise page without a browser, from a slider's move to its first and last pictures."""
    store = Store(archive, forecasts=bundled.archive_forecasts())
    tab = open_tab(library_of(store, model), page="optimise")
    painted = []

    def note_picture() -> None:
        if tab.page.shown and tab.page.shown.request.optimiser.l2 == tab.state.optimiser.l2:
            steps = tab.page.shown.result.result.attrs["steps_run"]
            painted.append((time.process_time() - start, steps))

    tab.scheduler.after_each_paint = note_picture
    for l2 in (0.3, 3.0, 10.0):
        painted.clear()
        start = time.process_time()
        tab.set(optimiser=tab.state.optimiser.model_copy(update={"l2": l2}))
        changed = next(seconds for seconds, steps in painted if steps)
        print(
            f"CPU seconds to the first picture {painted[0][0]:.2f}, to the first with a change "
            f"{changed:.2f}, and to the last {painted[-1][0]:.2f}"
        )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (optimisation, what_if, permutation, first_picture)}
    for part in sys.argv[1:] or parts:
        parts[part](data.teaching_model(), data.default_archive())
