"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or all of them."""

import importlib
import sys

from benchmarks.timing import report

NAMES = ("gradients", "checks", "pages", "features", "studies", "radar", "load", "scale")

report(
    result
    for name in sys.argv[1:] or NAMES
    for result in importlib.import_module(f"benchmarks.{name}").run()
)
