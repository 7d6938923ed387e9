"""Describing a Keras network as plain data, and building a copy from that.

Keras's own way to copy knows no custom layers, needs the loss that the network trained with, and
fails on a subclassed model that has no `get_config`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

_OF_TRAINING = ("_compile", "_loss", "_eval", "_torch_params", "optimizer", "history")


@dataclass
class _Stock:
    """One of Keras's own layers or models, which its configuration describes."""

    config: dict[str, Any]
    weights: list[np.ndarray]


@dataclass
class _Subclassed:
    """A user's own class, with whatever it added to Keras's attributes."""

    kind: type
    name: str
    attributes: dict[str, Any]


@dataclass
class _Variable:
    values: np.ndarray
    name: str
    trainable: bool


def _base(keras: Any, kind: type) -> Any:
    return keras.Model if issubclass(kind, keras.Model) else keras.Layer


def described(keras: Any, value: Any) -> Any:
    """Return a layer, a variable, or a list or dict of them, as data that can be copied."""
    if isinstance(value, keras.Variable):
        return _Variable(value.numpy(), value.name, value.trainable)
    if isinstance(value, list):
        return [described(keras, each) for each in value]
    if isinstance(value, dict):
        return {key: described(keras, each) for key, each in value.items()}
    if not isinstance(value, keras.Layer):
        return value
    kind = type(value)
    base = _base(keras, kind)
    stock = next(each for each in kind.__mro__ if each.__module__.startswith("keras."))
    if stock is not base:
        config = keras.saving.serialize_keras_object(value)
        config.pop("compile_config", None)
        return _Stock(config, value.get_weights())
    usual = vars(base(name=value.name))
    own = {
        name: each
        for name, each in (vars(value) | value._modules).items()
        if name not in usual and not name.startswith(_OF_TRAINING)
    }
    return _Subclassed(kind, value.name, described(keras, own))


def _from_config(keras: Any, stock: _Stock, custom: dict[str, Any]) -> Any:
    # The description comes from a network that is already running, so there is nothing to distrust.
    network = keras.saving.deserialize_keras_object(stock.config, custom, safe_mode=False)
    network.set_weights(stock.weights)
    for layer in network._flatten_layers():
        if layer.built and hasattr(layer, "finalize_state"):
            layer.finalize_state()  # A Normalization layer reads its weights only here.
        if hasattr(layer, "seed_generator") and getattr(layer, "seed", 0) is None:
            layer.seed_generator.state.assign([0, 0])  # A new seed would change the model's hash.
    return network


def rebuilt(keras: Any, value: Any, custom: dict[str, Any]) -> Any:
    """Return a new copy of what `described` was given. `custom` has the user's objects, by name."""
    if isinstance(value, _Variable):
        return keras.Variable(value.values, name=value.name, trainable=value.trainable)
    if isinstance(value, list):
        return [rebuilt(keras, each, custom) for each in value]
    if isinstance(value, dict):
        return {key: rebuilt(keras, each, custom) for key, each in value.items()}
    if isinstance(value, _Stock):
        return _from_config(keras, value, custom)
    if not isinstance(value, _Subclassed):
        return value
    layer: Any = keras.Layer.__new__(value.kind)
    _base(keras, value.kind).__init__(layer, name=value.name)
    for name, each in value.attributes.items():
        setattr(layer, name, rebuilt(keras, each, custom))
    layer.built = True
    return layer
