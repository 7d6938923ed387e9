"""Small stores and models with other fields than the usual four, for any test to share."""

from functools import cache

import numpy as np
import xarray as xr

from hookecho import core, data

QUICK = {"radar_maps": (4, 6), "sounding_maps": (4, 4), "dense": 8}
SEVIR_FIELDS = {"ir069": "degC", "ir107": "degC", "vis": "1", "vil": "kg/m2"}


def _blobs(count, size, rng):
    """Return a bump near the middle of each image, and its strength from 0 to 1."""
    strength = rng.random(count)
    centres = size / 2 + rng.uniform(-2, 2, (2, count, 1, 1))
    rows, columns = np.indices((size, size))
    distance = np.hypot(rows - centres[0], columns - centres[1])
    return strength[:, None, None] * np.exp(-((4 * distance / size) ** 2)), strength


def image_storms(count=240, size=12, seed=0):
    """Return made-up images without heights, coordinates or soundings. Strong `vil` is the event."""
    rng = np.random.default_rng(seed)
    blobs, strength = _blobs(count, size, rng)
    dims = ("storm", "y", "x")
    vil = {"units": "kg/m2", "long_name": "Liquid water", "minimum": 0.0, "nothing": 0.0}
    fields = {
        "vil": (dims, (40 * blobs).astype("float32"), vil),
        "u10": (dims, rng.normal(5, 3, blobs.shape).astype("float32"), {"units": "m/s"}),
        "label": ("storm", (strength > 0.7).astype("int8")),
    }
    return xr.Dataset(fields, attrs={"simulated": 1})


@cache
def image_model():
    """Return a two-dimensional network trained on `image_storms`, whose event is lightning."""
    recipe = core.Recipe(
        architecture=QUICK, epochs=2, epoch_size=256, learning_rate=0.01, event="lightning"
    )
    return core.train(image_storms(), recipe, name="image model", device="cpu")


@cache
def _simulated(count, seed):
    return data.simulate_storms(count, seed=seed, size=8, heights=[1000, 2000, 6000]).load()


def five_field_storms(count=900, seed=5):
    """Return simulated storms, in memory and on a small grid, with a made-up `zdr` as well."""
    storms = _simulated(count, seed).copy(deep=True)
    zdr = (storms["reflectivity"] / 20).drop_attrs()
    return storms.assign(zdr=zdr.assign_attrs(units="dB", long_name="ZDR", nothing=0.0))


@cache
def five_field_model():
    """Return a network trained briefly on `five_field_storms`."""
    recipe = core.Recipe(architecture=QUICK, epochs=1, epoch_size=128, check_size=10)
    return core.train(five_field_storms(), recipe, name="five-field model", device="cpu")


def sevir_storms(count=6, seed=0):
    """Return made-up images of the four channels that the sub-SEVIR lightning network takes."""
    rng = np.random.default_rng(seed)
    blobs, strength = _blobs(count, 48, rng)
    images = [-35 - 30 * blobs, -10 - 55 * blobs, 0.1 + 0.7 * blobs, 12 * blobs]
    fields = {
        name: (("storm", "y", "x"), image.astype("float32"), {"units": units})
        for (name, units), image in zip(SEVIR_FIELDS.items(), images, strict=True)
    }
    label = ("storm", (strength > 0.5).astype("int8"))
    return xr.Dataset(fields | {"label": label}, attrs={"simulated": 1})


SEVIR_MEANS = (-37, -15, 0.15, 0.4)
SEVIR_DEVIATIONS = (12, 26, 0.2, 2)


def sevir_spec(folder, keras_file):
    """Write a spec for that network, with made-up scaling, and return its path."""
    scaling = zip(SEVIR_FIELDS.items(), SEVIR_MEANS, SEVIR_DEVIATIONS, strict=True)
    fields = ", ".join(
        f'{{ name = "{name}", units = "{units}", mean = {mean}, deviation = {deviation} }}'
        for (name, units), mean, deviation in scaling
    )
    path = folder / "sevir.toml"
    path.write_text(
        f'name = "sub-SEVIR"\nkeras = "{keras_file.as_posix()}"\n'
        f'[radar]\nsize = 48\naxes = ["y", "x", "field"]\nfields = [{fields}]\n'
        '[output]\nkind = "probability"\nevent = "lightning"\n'
    )
    return path
