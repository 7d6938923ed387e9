"""Stores and models with other fields than the usual four, with or without a vertical axis."""

import numpy as np
import pytest
import torch
import xarray as xr
from sklearn.metrics import roc_auc_score

from hookecho import core, data
from hookecho.core.model.load import wrap
from hookecho.core.training.augment import augmented
from tests import any_fields
from tests.any_fields import QUICK, five_field_model, five_field_storms, image_model, image_storms

BRIEF = core.Recipe(architecture=QUICK, epochs=1, epoch_size=32, check_size=10)


def linear_model(size=12, field=None, **radar):
    """Return a model whose logit is a hundredth of the sum of `u10` in the first row."""
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(size**2, 1, bias=False))
    network[1].weight.data = 0.01 * (torch.arange(size**2) < size).float()[None]
    fields = [{"name": "u10", "units": "m/s"} | (field or {})]
    radar = {"size": size, "axes": ["y", "x"], "fields": fields} | radar
    return wrap(network, name="first row", radar=radar, output={"kind": "logit"})


def logits(model, storms):
    probability = core.predict(model, storms).values
    return np.log(probability / (1 - probability))


def with_axes(storms, values, **attrs):
    return storms.assign_coords({axis: (axis, values, attrs) for axis in ("y", "x")})


@pytest.mark.parametrize("name", ["images.zarr", "images.nc"])
def test_images_without_heights_or_coordinates_are_saved_and_forecast(tmp_path, name):
    storms = image_storms(80, seed=9)
    data.save_storms(storms.transpose("x", ...), tmp_path / name)
    opened = data.open_storms(tmp_path / name)
    np.testing.assert_array_equal(opened.vil, storms.vil)
    assert opened.x.attrs["units"] == "cell"
    assert roc_auc_score(storms.label, core.score(image_model(), opened)) > 0.95


def test_the_position_of_each_cell_is_kept_and_is_no_field(tmp_path):
    storms = image_storms(3)
    placed = storms.assign(latitude=(("y", "x"), np.ones((12, 12)), {"units": "degrees_north"}))
    placed.assign_coords(longitude=("x", np.arange(12.0))).to_netcdf(tmp_path / "placed.nc")
    opened = data.open_storms(tmp_path / "placed.nc")
    assert (opened.cell_latitude.shape, opened.latitude.shape) == ((12, 12), (3,))
    np.testing.assert_array_equal(
        core.predict(image_model(), opened), core.predict(image_model(), storms)
    )


def test_a_trained_model_keeps_its_records_and_its_event(tmp_path):
    image_model().save(tmp_path / "model")
    model = core.load_model(tmp_path / "model")
    assert model.hash == image_model().hash
    assert (model.spec.output.event, model.spec.sounding) == ("lightning", None)
    assert (model.spec.radar.shape, model.spec.radar.vertical) == ((2, 12, 12), None)
    vil, u10 = model.spec.radar.records.values()
    assert (vil.title, vil.units, vil.minimum, vil.nothing) == ("Liquid water", "kg/m2", 0, 0)
    assert u10.nothing is None
    assert model.spec.radar.nothing().ravel() == pytest.approx([0, 5], abs=0.1)


def test_the_event_comes_from_the_store_if_the_recipe_has_none():
    storms = image_storms(60)
    assert core.train(storms, BRIEF).spec.output.event == "the event"
    assert core.train(storms.assign_attrs(event="hail"), BRIEF).spec.output.event == "hail"


def test_a_fifth_field_is_trained_on_and_explained():
    model = five_field_model()
    assert model.spec.radar.names[3:] == ["divergence", "zdr"]
    assert np.abs(core.saliency(model, five_field_storms(2)).zdr).max() > 0


def test_flat_fields_and_other_sounding_fields_are_used_beside_the_usual_ones():
    storms = five_field_storms().drop_vars("v_wind")
    storms["u10"] = storms.reflectivity.mean("height").assign_attrs(units="m/s")
    storms["ozone"] = storms.relative_humidity.assign_attrs(units="ppm")
    storms["terrain"] = storms.u10[0].drop_vars("storm").assign_attrs(units="m")
    model = core.train(storms, BRIEF)
    assert model.spec.radar.names[-2:] == ["zdr", "u10"]
    assert model.spec.sounding.names[-2:] == ["u_wind", "ozone"]
    assert model.spec.training["unused"] == ["terrain"]
    few = storms.isel(storm=slice(3))
    repeated = few.assign(u10=few.u10.broadcast_like(few.zdr))
    xr.testing.assert_identical(core.predict(model, few), core.predict(model, repeated))
    with pytest.raises(core.HookechoError, match="zdr has dimensions"):
        core.predict(model, few.assign(zdr=few.zdr.isel(height=0, drop=True)))


def test_a_polar_store_trains_and_forecasts(tmp_path):
    storms = image_storms(60).rename(y="azimuth", x="range").expand_dims(tilt=[0.5, 0.9])
    storms["label"] = storms.label.isel(tilt=0, drop=True)
    data.save_storms(storms, tmp_path / "polar.nc")
    opened = data.open_storms(tmp_path / "polar.nc")
    model = core.train(opened, BRIEF)
    assert list(model.spec.radar.axes) == ["tilt", "azimuth", "range"]
    xr.testing.assert_allclose(core.predict(model, opened), core.predict(model, storms))


def test_a_flat_image_is_augmented_as_one_height_of_a_volume_is():
    image = torch.arange(2 * 5 * 2.0).reshape(2, 5, 2)
    nothing = torch.tensor([-1.0, 0.0])[:, None, None]
    for version in range(13):
        volume = augmented(image[:, None], version, nothing[:, None], None)
        torch.testing.assert_close(augmented(image, version, nothing, None), volume[:, 0])


@pytest.mark.parametrize(
    "regrid",
    [
        lambda s: s,
        lambda s: with_axes(s, np.arange(12)),
        lambda s: with_axes(s, 100 + 4.0 * np.arange(12), units="km"),
        lambda s: with_axes(s, 30 + 0.25 * np.arange(12), units="degrees"),
        lambda s: with_axes(s, np.arange(12), units="degrees").isel(y=slice(None, None, -1)),
    ],
)
@pytest.mark.parametrize("spacing", [{}, {"spacing": 4000}])
def test_a_spec_of_other_fields_fits_any_grid_of_its_size(regrid, spacing):
    storms = image_storms(3)
    expected = storms.u10[:, 0].sum("x") / 100
    np.testing.assert_allclose(logits(linear_model(**spacing), regrid(storms)), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("radar", "spoil", "message"),
    [
        ({"spacing": 4000}, lambda s: with_axes(s, np.arange(12), units="km"), "needs y at 12"),
        ({}, lambda s: s.isel(x=slice(10)), "needs x at 12"),
        ({}, lambda s: s.assign(u10=s.u10.assign_attrs(units="knots")), "convert it to m/s"),
        ({}, lambda s: s.assign(u10=s.u10.expand_dims(height=[1e3])), "choose a height"),
    ],
)
def test_another_grid_or_other_units_are_refused(radar, spoil, message):
    with pytest.raises(core.HookechoError, match=message):
        core.predict(linear_model(**radar), spoil(image_storms(2)))


def test_units_may_be_spelt_in_any_way():
    storms = image_storms(2)
    spelt = storms.assign(u10=storms.u10.assign_attrs(units="m s-1"))
    np.testing.assert_array_equal(logits(linear_model(), spelt), logits(linear_model(), storms))


@pytest.mark.parametrize(
    ("field", "filling"), [({"mean": 2}, 0), ({"mean": 2, "nothing": -8}, -10)]
)
def test_a_missing_value_is_the_records_nothing_or_else_the_mean(field, filling):
    storms = image_storms(1)
    storms["u10"][0, 0] = np.nan
    model = linear_model(field=field).trusted_on_gaps()
    assert logits(model, storms) == pytest.approx(0.12 * filling, abs=1e-5)


def test_a_spec_overrides_a_known_record_in_its_own_units():
    field = {"name": "vorticity", "units": "1/min", "maximum": 0.6, "colour_table": "PuOr"}
    record = linear_model(field=field).spec.radar.records["vorticity"]
    assert (record.units, record.mirror_sign, record.colours.table) == ("1/s", -1, "PuOr")
    assert record.maximum == pytest.approx(0.01)


def test_a_network_trained_on_weak_echo_can_be_given_it():
    storms = with_axes(image_storms(1), 1500.0 * np.arange(12))
    storms["reflectivity"] = xr.full_like(storms.u10, -10).assign_attrs(units="dBZ")
    field = {"name": "reflectivity", "units": "dBZ"}
    assert logits(linear_model(field=field), storms) == pytest.approx(0)
    assert logits(linear_model(field=field | {"minimum": -32}), storms) == pytest.approx(-1.2)


def test_the_four_channel_keras_network_gives_what_keras_gives(real, tmp_path):
    file = real("models/sub-sevir-cnn-class-1d.h5")
    model = core.load_model(any_fields.sevir_spec(tmp_path, file))
    storms = any_fields.sevir_storms()
    import keras  # Loading the model has chosen its backend.

    images = np.stack([storms[name] for name in any_fields.SEVIR_FIELDS], axis=-1)
    scaled = (images - any_fields.SEVIR_MEANS) / any_fields.SEVIR_DEVIATIONS
    scaled = torch.tensor(scaled, dtype=torch.float32, requires_grad=True)
    expected = keras.saving.load_model(file, compile=False)(scaled)[:, 0]
    slope = torch.autograd.grad(expected.logit().sum(), scaled)[0][..., 3].numpy()
    found = core.saliency(model, storms)
    np.testing.assert_allclose(found.probability, expected.detach(), rtol=1e-3)
    assert np.linalg.norm(found.vil - slope) < 0.01 * np.linalg.norm(slope)
    assert model.spec.output.event == "lightning"
