"""`python -m benchmarks.evidence` prints the figures that the manual gives for the teaching model.

The real soundings are SARS's, read from sars/ under the samples folder.
"""

import tarfile

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.metrics import roc_auc_score

from hookecho import core, data
from hookecho.core.weather.profile import without_sounding
from hookecho.core.weather.thermo import KNOT
from hookecho.data import bundled
from hookecho.data.download.samples import samples_folder
from hookecho.data.soundings.read import parse_sounding


def unseen_seed(model: core.Model) -> None:
    storms = data.simulate_storms(20_000, seed=4242)
    forecasts = {
        "teaching model": core.predict(model, storms),
        "from radar alone": core.predict(model, without_sounding(storms)),
        "best possible": storms["true_probability"],
    }
    print(
        "AUC on an unseen seed:",
        {k: round(roc_auc_score(storms["label"], v), 3) for k, v in forecasts.items()},
    )


def sars(model: core.Model, supercell: xr.Dataset) -> None:
    folder = samples_folder() / "sars"
    index = pd.read_csv(
        folder / "sars_supercell.txt", sep="\t", skiprows=1, header=None, usecols=[0, 1, 8]
    )
    index = index.dropna(subset=0)
    index = index.set_index(index[0].str[:8] + index[0].str[-3:].str.lower())
    index = index[~index.index.duplicated() & (index[1] != 1)]
    rows = {}
    with tarfile.open(folder / "supercell.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            if (key := member.name[:8] + member.name[-3:].lower()) in index.index:
                profile = parse_sounding(archive.extractfile(member).read(), member.name)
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


def environments(archive: xr.Dataset) -> None:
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


def case_sets(model: core.Model, archive: xr.Dataset) -> None:
    forecasts = bundled.archive_forecasts()
    sets = {
        name: archive.isel(storm=core.case_set(archive, forecasts, name)).load()
        for name in ("best-hits", "best-nulls")
    }
    for (name, storms), target in zip(sets.items(), (0.0, 1.0), strict=True):
        result = core.optimize(model, storms, target)
        start, end = result["probability_history"][:, 0], result["probability"]
        broken = core.realism(model, storms, result)[
            ["violations", "new_superadiabatic_layers"]
        ].sum()
        print(
            f"{name}: mean {start.mean():.1%} to {end.mean():.1%}, from {end.min():.1%} to {end.max():.1%};",
            broken.to_pandas().to_dict(),
        )
    twin = bundled.shuffled_twin(model, archive)
    print(core.sanity_check(model, sets["best-hits"], "untrained").verdict)
    for check, settings in {"edge": {}, "parameters": {}, "data": {"shuffled": twin}}.items():
        results = [
            core.sanity_check(model, sets["best-hits"], check, preset=p, **settings)
            for p in ("default", "as-published")
        ]
        print(
            f"{check}: significant by default and as published:",
            [f"{r.share_significant:.0%}" for r in results],
        )


def studies() -> None:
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
    teaching, default = data.teaching_model(), data.default_archive()
    unseen_seed(teaching)
    # One fixed storm: the supercell of median low-level rotation among the tornadic ones.
    kind = default.isel(
        storm=np.flatnonzero((default["mode"] == "supercell") & (default["label"] == 1))
    )
    sars(
        teaching,
        kind.isel(
            storm=[np.argsort(kind["low_level_rotation"].values)[kind.sizes["storm"] // 2]]
        ).load(),
    )
    environments(default)
    case_sets(teaching, default)
    studies()
