"""Every choice that goes into training."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from hookecho.core.model.spec import Architecture, Frozen

Share = Annotated[float, Field(ge=0, lt=1)]


class Recipe(Frozen):
    """The defaults are the paper's, where it states one."""

    architecture: Architecture = Architecture()
    seed: NonNegativeInt = 0
    epochs: PositiveInt = 30
    """At most this many; the weights kept are those of the best."""
    patience: PositiveInt = 5
    """Stop after this many epochs without a better validation loss."""
    epoch_size: PositiveInt = 4096
    """Scans drawn in an epoch, half of them tornadic."""
    batch_size: Annotated[int, Field(ge=2)] = 16
    learning_rate: PositiveFloat = 0.001
    anneal: bool = True
    """Let the rate fall to zero along a cosine. The paper holds it steady."""
    l2: NonNegativeFloat = 0.001
    """Times the sum of the squared convolution weights."""
    augment: bool = True
    withhold_sounding: Share = 0.2
    """The share of examples shown without their sounding. At 0 the model requires one."""
    validation_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.15
    test_share: Annotated[float, Field(ge=0, lt=0.5)] = 0.15
    training_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of the training tracks to use, drawn by the seed."""
    check_size: PositiveInt = 750
    """Of each class, the most scans that validate an epoch. Calibration and scores use 4 times as many."""
    calibrate: bool = True
    """Undo the inflation that balanced batches cause. The paper doesn't."""
