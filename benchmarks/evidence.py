"""`python -m benchmarks.evidence [PART...]` prints the manual's figures for the teaching model.

The parts are unseen_seed, real_storms, sars, environments, sanity and studies. The real soundings
are SARS's, read from sars/ under the samples folder.
"""

import sys
import tarfile

import numpy as np
import pandas as pd
import torch
import xarray as xr
from sklearn.metrics import roc_auc_score

from hookecho import core, data
from hookecho.core.dataset.fields import gridded_fields
from hookecho.core.model.inputs import read_input
from hookecho.core.model.spec import Input
from hookecho.core.training.observe import Radar, through_one_radar, unseen
from hookecho.core.weather.profile import without_sounding
from hookecho.core.weather.thermo import KNOT
from hookecho.data import bundled
from hookecho.data.download.samples import samples_folder
from hookecho.data.soundings.read import parse_sounding

VOLUMES = (["ktlx"], ["klbb"], ["kdmx"], ["australia-1", "australia-2"])
"""The samples of each real radar."""


def class_weighted(storms: xr.Dataset, step: int) -> xr.Dataset:
    """Load every tornadic scan and one in `step` of the others, with a `weight` that undoes that."""
    labels = storms["label"].values
    rows = np.r_[np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)[::step]]
    weights = np.where(labels[rows] == 1, 1, step)
    return storms.isel(storm=rows).assign(weight=("storm", weights)).load()


def blanked(storms: xr.Dataset, is_unseen: xr.DataArray) -> xr.Dataset:
    """Return the storms with every gridded field unobserved where `is_unseen` is true."""
    return storms.assign({name: storms[name].where(~is_unseen) for name in gridded_fields(storms)})


def _scores(forecasts: xr.DataArray, sample: xr.Dataset) -> dict[str, float]:
    return {
        "auc": roc_auc_score(sample["label"], forecasts),
        "mean": np.average(forecasts, weights=sample["weight"]),
    }


def skill(model: core.Model, sample: xr.Dataset) -> dict[str, float]:
    """Return the `auc` and the `mean` forecast of the store behind a `class_weighted` sample."""
    return _scores(core.predict(model, sample), sample)


def _seen_from(distance: float, storms: xr.Dataset, source: Input) -> xr.Dataset:
    """Return each storm as a radar sees it from this many metres away, in a random direction."""
    rng = np.random.default_rng(0)
    images = read_input(source, storms, slice(None))
    for image in images:
        radar = Radar(distance, direction=rng.uniform(0, 2 * np.pi), noise=1.0)
        seen = through_one_radar(torch.from_numpy(image), radar, source, rng)
        image[:] = seen.masked_fill(unseen(radar, source), np.nan).numpy()
    fields = zip(source.names, images.swapaxes(0, 1), strict=True)
    return storms.assign({name: storms[name].copy(data=values) for name, values in fields})


def unseen_seed(model: core.Model, archive: xr.Dataset) -> None:
    """Print the skill on new storms, as they are and as radars would see them."""
    storms = class_weighted(data.simulate_storms(20_000, seed=4242), 10)
    rows = {
        "best possible": _scores(storms["true_probability"], storms),
        "whole": skill(model, storms),
        "from radar alone": skill(model, without_sounding(storms)),
    }
    gaps = {
        "lowest 2 km blank": storms["height"] <= 2000,
        "lowest 3 km blank": storms["height"] <= 3000,
        "blank above 8 km": storms["height"] > 8000,
    }
    for name, is_unseen in gaps.items():
        rows[name] = skill(model, blanked(storms, is_unseen))
    for km in (50, 120, 200):
        rows[f"one radar at {km} km"] = skill(
            model, _seen_from(1000 * km, storms, model.spec.radar)
        )
    table = pd.DataFrame(rows).T
    table["share of the whole storms' mean"] = table["mean"] / rows["whole"]["mean"]
    print(f"{storms.sizes['storm']} scans of an unseen seed", table.round(4).to_string(), sep="\n")


def real_storms(model: core.Model, archive: xr.Dataset) -> None:
    """Print each real cell's forecast from radar alone, and again with less spectrum width."""
    reports = data.read_reports(data.fetch_sample("spc-reports"))
    stores = [data.open_storms(data.fetch_sample("storm"))]
    for names in VOLUMES:
        files = [data.fetch_sample(name) for name in names]
        stores.append(data.import_radar(files, motion="240/25", reports=reports))
    for storms in map(without_sounding, stores):
        width = storms["spectrum_width"].load()
        narrower = storms.assign(spectrum_width=width.copy(data=width.values / 3))
        columns = {
            "label": storms["label"],
            "per cent": 100 * core.predict(model, storms),
            "with a third of the width": 100 * core.predict(model, narrower),
        }
        table = pd.DataFrame({name: values.to_series() for name, values in columns.items()})
        print(table.round(1).to_string())
        in_echo = width.where(storms["reflectivity"] > 20)
        print(f"Median spectrum width in echo over 20 dBZ: {in_echo.median():.1f} m/s")


def _median_supercell(archive: xr.Dataset) -> xr.Dataset:
    """Return the supercell of median low-level rotation among the tornadic ones."""
    rows = np.flatnonzero((archive["mode"] == "supercell") & (archive["label"] == 1))
    by_rotation = rows[np.argsort(archive["low_level_rotation"].values[rows])]
    return archive.isel(storm=[by_rotation[len(rows) // 2]]).load()


def sars(model: core.Model, archive: xr.Dataset) -> None:
    """Print how well real soundings are ranked, each under the same simulated storm."""
    supercell = _median_supercell(archive)
    folder = samples_folder() / "sars"
    index = pd.read_csv(
        folder / "sars_supercell.txt", sep="\t", skiprows=1, header=None, usecols=[0, 1, 8]
    )
    index = index.dropna(subset=0)
    index = index.set_index(index[0].str[:8] + index[0].str[-3:].str.lower())
    index = index[~index.index.duplicated() & (index[1] != 1)]
    rows = {}
    with tarfile.open(folder / "supercell.tar.gz") as files:
        for member in filter(tarfile.TarInfo.isfile, files):
            if (key := member.name[:8] + member.name[-3:].lower()) in index.index:
                profile = parse_sounding(files.extractfile(member).read(), member.name)
                try:
                    rows[key] = core.predict(model, core.with_sounding(supercell, profile)).item()
                except core.HookechoError as error:
                    print("Left out:", error)
    significant = index.loc[list(rows), 1] == 2
    ours, theirs = (
        roc_auc_score(significant, v) for v in (list(rows.values()), index.loc[list(rows), 8])
    )
    print(
        f"SARS, {significant.sum()} significant against {(~significant).sum()}: "
        f"AUC {ours:.3f}; STP {theirs:.3f}"
    )


def environments(model: core.Model, archive: xr.Dataset) -> None:
    """Print the indices of the simulated supercells' soundings."""
    columns = archive.drop_dims("height")
    for label in (0, 1):
        rows = np.flatnonzero((archive["mode"] == "supercell") & (archive["label"] == label))
        rows = rows[np.unique(archive["track"].values[rows], return_index=True)[1]][:300]
        profiles = (core.storm_profile(columns.isel(storm=row)) for row in rows)
        table = pd.DataFrame(
            core.sounding_indices(p).drop_dims("level").to_pandas() for p in profiles
        )
        table = table[["cape", "lcl_height", "helicity_1km"]].assign(
            shear_kt=table["shear_6km"] / KNOT
        )
        print(f"Supercells with label {label}:\n{table.quantile([0.5, 0.1, 0.9]).round().T}")


def sanity(model: core.Model, archive: xr.Dataset) -> None:
    """Print the outcome of each sanity check on the best hits."""
    rows = core.case_set(archive, bundled.archive_forecasts(), "best-hits")
    hits = archive.isel(storm=rows).load()
    twin = bundled.shuffled_twin(model, archive)
    print(core.sanity_check(model, hits, "untrained").verdict)
    for check, settings in {"edge": {}, "parameters": {}, "data": {"shuffled": twin}}.items():
        results = [
            core.sanity_check(model, hits, check, preset=p, **settings)
            for p in ("default", "as-published")
        ]
        print(
            f"{check}: significant by default and as published:",
            [f"{r.share_significant:.0%}" for r in results],
        )


def studies(model: core.Model, archive: xr.Dataset) -> None:
    """Print the skill and the flagged shares of each bundled study."""
    for name in bundled.STUDIES:
        study = bundled.bundled_study(name)
        shares = core.variant_masks(study)["share"].to_series().map("{:.1%}".format).to_dict()
        skill = study["skill"].values
        print(
            f"{name}: {study.metric} {skill[0]:.3f} ({skill.min():.3f} to {skill.max():.3f}), "
            f"baseline {study['baseline'][0]:.3f};",
            shares,
        )


if __name__ == "__main__":
    every_part = (unseen_seed, real_storms, sars, environments, sanity, studies)
    parts = {each.__name__: each for each in every_part}
    for part in sys.argv[1:] or parts:
        parts[part](data.teaching_model(), data.default_archive())
