"""A method's own copy of an engine's network, which it may put lasting hooks on."""

import threading
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor, nn

from hookecho.core.model.engine import Engine
from hookecho.core.model.held import Holding

_lock = threading.Lock()
_copies: WeakKeyDictionary[Engine, dict[Any, nn.Module]] = WeakKeyDictionary()


def hooked_copy(engine: Engine, hook: Callable[[nn.Module], None]) -> nn.Module:
    """Return the copy that `hook` has been called on. Threads share it, and it is made once."""
    source = engine.engine if isinstance(engine, Holding) else engine
    with _lock:
        copies = _copies.setdefault(source, {})
        if hook not in copies:
            module = source.module().eval().requires_grad_(False)
            hook(module)
            copies[hook] = module
        return copies[hook]


def arguments(engine: Engine, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Return all that such a copy takes."""
    return engine.with_held(inputs) if isinstance(engine, Holding) else list(inputs)
