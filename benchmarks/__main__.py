"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or all of them.

Each has a process of its own, so that its peak memory is its own.
"""

import importlib
import subprocess
import sys

from benchmarks.timing import HEADING, report

NAMES = (
    "gradients",
    "checks",
    "pages",
    "features",
    "studies",
    "radar",
    "tornet",
    "event",
    "load",
    "churn",
    "scale",
)

if __name__ == "__main__" and sys.argv[1:2] == ["--rows"]:
    report(importlib.import_module(f"benchmarks.{sys.argv[2]}").run())
elif __name__ == "__main__":
    print(HEADING, flush=True)
    for name in sys.argv[1:] or NAMES:
        subprocess.run([sys.executable, "-m", "benchmarks", "--rows", name], check=True)
