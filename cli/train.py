"""The command that trains a model."""

from pathlib import Path
from typing import Literal

from hookecho import core, data
from hookecho.cli.console import progress_bar, say
from hookecho.cli.options import Count, Overwrite, Seed, only_given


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
    event: str | None = None,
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
    event
        What the label 1 means, in words, such as "hail within the hour".
    epochs
        The most epochs to train for (30).
    epoch_size
        Scans drawn in each epoch (4096).
    seed
        Seeds the first weights and the batches (0).
    device
        The default is CUDA if there is one.
    """
    from hookecho.core.support.errors import checked, naming
    from hookecho.core.support.files import read_toml, require_free
    from hookecho.core.support.folders import MODEL_MARKER

    require_free(out, overwrite, MODEL_MARKER)
    values = read_toml(recipe) if recipe else {}
    values |= only_given(event=event, epochs=epochs, epoch_size=epoch_size, seed=seed)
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
    if unused := model.spec.training.get("unused"):
        say(f"The model doesn't use these variables: {', '.join(unused)}.")
    kind = "simulated " if model.spec.simulated else ""
    auc = model.spec.scores.get("auc")
    skill = f" AUC {auc:.3f} on the {kind}test storms." if auc is not None else ""
    say(f"Wrote {out}. Storms were split {model.spec.training['split']}.{skill}")
