"""The command line. Commands import the science only when they run, so that help is instant."""

import atexit
import gc
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError

from hookecho.cli import (
    checks,
    evaluate,
    event,
    experiments,
    explain,
    fetch,
    importer,
    lessons,
    optimize,
    predict,
    serve,
    simulate,
    train,
    variants,
    wrap,
)
from hookecho.cli.console import say

app = App(
    name="hookecho",
    help="See what a weather neural network has learned, and whether to believe it.",
    result_action="return_value",
)
app.default(serve.serve)
_COMMANDS: list[Callable[..., int | None]] = [
    serve.serve,
    simulate.simulate,
    fetch.fetch,
    importer.import_,
    event.event,
    train.train,
    wrap.wrap,
    predict.predict,
    evaluate.evaluate,
    explain.explain,
    optimize.optimize,
    experiments.what_if,
    experiments.importance,
    checks.composite,
    checks.sanity,
    checks.neurons,
    variants.variants,
    lessons.lessons,
]
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake ends in one line, and a status that isn't 0."""
    from hookecho.cli.paths import inputs_protected
    from hookecho.core.support.disk import lack_of_room
    from hookecho.core.support.errors import HookechoError

    if arguments is None:
        # The process is ours, and garbage collection would take a third of a short command's time.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        with inputs_protected(bound.arguments):
            return command(*bound.args, **bound.kwargs) or 0
    except CycloptsError as error:
        say(f"hookecho: {' '.join(str(error).split())} See hookecho --help.")
        return 2
    except HookechoError as error:
        say(f"hookecho: {error}")
    except OSError as error:
        cause = lack_of_room(error)
        problem = f"{cause}; make room and try again" if cause else error.strerror or error
        say(f"hookecho: {error.filename}: {problem}" if error.filename else f"hookecho: {problem}")
    except KeyboardInterrupt:
        say("hookecho: stopped")
        return 130
    return 1
