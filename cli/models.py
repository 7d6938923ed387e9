"""Commands that make and use models."""

from pathlib import Path
from typing import Literal

from hookecho import core, data
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import (
    DEFAULT_INPUTS,
    Count,
    Inputs,
    Overwrite,
    Scheduler,
    Seed,
    only_given,
)


def _report(scores: dict[str, float]) -> None:
    say(
        "Epoch {epoch}: training loss {training_loss:.3f}, validation loss {validation_loss:.3f}, "
        "validation AUC {validation_auc:.3f}".format(**scores)
    )


def train(
    storms: Path,
    /,
    *,
    out: Path,
    recipe: Path | None = None,
    epochs: Count | None = None,
    epoch_size: Count | None = None,
    seed: Seed | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Train the paper's network on labelled storms. If interrupted, repeat the command to resume.

    Parameters
    ----------
    storms
        A labelled storm store.
    out
        The model folder to write.
    recipe
        A TOML file of training settings.
    epochs
        The most epochs to train for (30).
    epoch_size
        Scans drawn in each epoch (4096).
    seed
        Seeds the first weights and the batches (0).
    device
        The default is CUDA if there is one.
    """
    from hookecho.core.model.native import SPEC_FILE
    from hookecho.core.support.errors import checked, naming
    from hookecho.core.support.files import read_toml, require_free

    require_free(out, overwrite, SPEC_FILE)
    values = read_toml(recipe) if recipe else {}
    values |= only_given(epochs=epochs, epoch_size=epoch_size, seed=seed)
    with naming(recipe or "the options"):
        settings = checked(core.Recipe, values)
    opened = data.open_storms(storms)
    name = out.resolve().name
    checkpoint = out.resolve().with_name(f"{name}.checkpoint")
    require_free(checkpoint, overwrite=True)
    if checkpoint.exists():
        say(f"Resuming from {checkpoint.name}")
    with progress_bar("Training") as progress, naming(storms):
        model = core.train(
            opened,
            settings,
            name=name,
            checkpoint=checkpoint,
            device=device,
            progress=progress,
            on_epoch=_report,
        )
    model.save(out, overwrite)
    checkpoint.unlink()
    kind = "simulated " if model.spec.simulated else ""
    auc = model.spec.scores.get("auc")
    skill = f" AUC {auc:.3f} on the {kind}test storms." if auc else ""
    say(f"Wrote {out}. Storms were split {model.spec.training['split']}.{skill}")


def predict(
    storms: Path,
    /,
    *,
    out: Path,
    inputs: Inputs = DEFAULT_INPUTS,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Write each storm's probability.

    Parameters
    ----------
    storms
        A storm store, or one of the first paper's example files.
    out
        The file to write: NAME.csv, or NAME.nc for NetCDF.
    """
    from hookecho.core.model.inputs import refusal
    from hookecho.core.support.files import require_free, save_table

    require_free(out, overwrite)
    model, opened = inputs.open(storms)
    with progress_bar("Predicting") as progress:
        probability = core.score(model, opened, scheduler, progress)
    if out.suffix == ".nc":
        core.save_result(probability, out, overwrite)
    else:
        table = probability.to_dataframe()[["probability", "sounding_used"]]
        table = table.join(opened[["label", "time", "track"]].to_dataframe())
        table["refusal"] = list(map(refusal, probability["observed"].values))
        notes = {key: probability.attrs[key] for key in ("model", "model_hash", "caveat")}
        save_table(table.assign(**notes).reset_index(), out, overwrite)
    alone = int((~probability["sounding_used"] & probability.notnull()).sum()) * bool(
        model.spec.sounding
    )
    radar_only = f", {alone:,} from radar alone," if alone else ""
    if refused := int(probability.isnull().sum()):
        say(f"{refused:,} storms were too poorly observed to get a probability.")
    say(
        f"Wrote {probability.size - refused:,} forecasts{radar_only} to {out}. {model.caveat(opened)}"
    )
