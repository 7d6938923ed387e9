"""Every choice that goes into training."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from hookecho.core.model.spec import Architecture, Hashed

SEEDS = 2**32
"""The number of different seeds."""
_WIDEST_LAYER = 4096
_MOST_BLOCKS = 12

Epochs = Annotated[int, Field(ge=1, le=100_000)]
Scans = Annotated[int, Field(ge=1, le=10_000_000)]


class Recipe(Hashed):
    """The settings of a training run. The defaults are the paper's, where it states one.

    Parameters
    ----------
    architecture : Architecture or dict
        `radar_maps` and `sounding_maps` are the widths of the convolutional blocks, `dense` is the
        width of the hidden layer, and `dropout` is its rate.
    seed : int
        Seeds the first weights, the batches and dropout. It is from 0 to 2**32 - 1.
    epochs : int
        The most epochs to train for. The weights that are kept are those of the best.
    patience : int
        Training stops after this many epochs without a better validation loss.
    epoch_size : int
        The scans drawn in an epoch, half of them with the event. It is at most 10,000,000.
    batch_size : int
        The scans in one step.
    learning_rate : float
        Adam's rate.
    anneal : bool
        Whether the rate falls to zero along a cosine. The paper holds it steady.
    l2 : float
        The weight of the sum of the squared convolution weights in the loss.
    augment : bool
        Whether to draw from the paper's shifted, rotated and noisy versions of each image.
    observe : bool
        Whether to show radar volumes as a radar at some distance would see them, with gaps below
        and above its beams. The paper doesn't. It has no effect on other kinds of store.
    withhold_sounding : float
        The share of examples shown without their sounding. At 0 the model requires one.
    validation_share, test_share : float
        The shares of the scans that are held out. A store that names its own test scans keeps them.
    training_share : float
        The share of the training tracks to use, drawn by the seed.
    check_size : int
        The most scans of each class that validate an epoch. Calibration and scores use four times
        as many.
    calibrate : bool
        Whether to undo the inflation that balanced batches cause. The paper doesn't.
    event : str, optional
        What label 1 means, in words. The default is the store's attribute `event`, if it has one.

    Raises
    ------
    pydantic.ValidationError
        If a key is misspelt or a value is out of its range.

    References
    ----------
    McGovern, Lagerquist and Gagne (2020), "Using machine learning and model interpretation and
    visualization techniques to gain physical insights in atmospheric science".

    Examples
    --------
    >>> Recipe(epochs=8, event="hail within the hour").batch_size
    16
    """

    OPTIONAL_KEYS = ("event",)

    architecture: Architecture = Architecture()
    seed: Annotated[int, Field(ge=0, lt=SEEDS)] = 0
    epochs: Epochs = 30
    patience: Epochs = 5
    epoch_size: Scans = 4096
    batch_size: Annotated[int, Field(ge=2, le=4096)] = 16
    learning_rate: PositiveFloat = 0.001
    anneal: bool = True
    l2: NonNegativeFloat = 0.001
    augment: bool = True
    observe: bool = True
    withhold_sounding: Annotated[float, Field(ge=0, lt=1)] = 0.2
    validation_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.15
    test_share: Annotated[float, Field(ge=0, lt=0.5)] = 0.15
    training_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    check_size: Scans = 750
    calibrate: bool = True
    event: Annotated[str, Field(min_length=1, max_length=200)] | None = None

    @field_validator("architecture")
    @classmethod
    def _require_trainable_size(cls, sizes: Architecture) -> Architecture:
        if max(*sizes.radar_maps, *sizes.sounding_maps, sizes.dense) > _WIDEST_LAYER:
            raise ValueError(f"no layer may be wider than {_WIDEST_LAYER}")
        if max(len(sizes.radar_maps), len(sizes.sounding_maps)) > _MOST_BLOCKS:
            raise ValueError(f"a branch may have at most {_MOST_BLOCKS} blocks")
        return sizes

    @property
    def steps_in_epoch(self) -> int:
        """The number of batches in an epoch."""
        return -(-self.epoch_size // self.batch_size)
