"""`python -m tests.damage.sweep FOLDER ROUNDS [SAMPLES]` feeds every reader damaged files.

A reader may succeed, or raise a HookechoError of one line. Anything else is printed, and so is
taking too much time or memory, or misreading a file that is cut short.
ROUNDS is the number of random changes to each file.
"""

import contextlib
import gzip
import os
import random
import re
import resource
import signal
import sys
import traceback
from pathlib import Path

from hookecho import core
from tests.damage import readers

MOST_BYTES, MOST_SECONDS = 3_000_000_000, 20
_TOKENS = [
    *(b"", b"0", b"-1", b"1e999", b"nan", b"inf", b"99999999999", b"0.0000001", b"9" * 400),
    *(b'"', b"[]", b"{}", b'""', b"\n", b",", b";", b" ", b"true", b"9999-12-31", b"\xff", b"x"),
]


class TooSlow(BaseException):
    pass


def _mutated(content, rng):
    """Text has a word or a line changed, and anything else some bytes, mostly near its ends."""
    if b"\0" in content[:4096]:
        at = int(len(content) * rng.betavariate(0.3, 0.6))
        return content[:at] + rng.randbytes(size := rng.choice([1, 4, 64])) + content[at + size :]
    pattern = rng.choice([rb"[\w.+-]+"] * 3 + [rb"[^\w\n]", rb".*\n"])
    start, end = rng.choice([found.span() for found in re.finditer(pattern, content[:3000])])
    return content[:start] + rng.choice([*_TOKENS, 2 * content[start:end]]) + content[end:]


def damages(content, strangers, rounds):
    """Names and contents. A whole number stands for that many bytes, mostly zeros."""
    yield "empty", b""
    for share in (0.01, 0.5, 0.97):
        yield f"cut to {share:.0%}", content[: int(share * len(content))]
    yield from ((f"really {name}", other) for name, other in strangers.items())
    yield "oversized", 2 * MOST_BYTES
    for seed in range(rounds):
        yield f"changed, seed {seed}", _mutated(content, random.Random(seed))


def _same(one, other):
    return one.equals(other) if hasattr(one, "equals") else True


def attempt(job, sound):
    """What was wrong with how the job ended, if anything. It must give `sound`, if that is given."""
    signal.alarm(MOST_SECONDS)
    try:
        if (found := job()) is not None and sound is not None and not _same(sound, found):
            return "gave another result"
    except core.HookechoError as error:
        if "\n" in str(error):
            return f"a poor message: {error!r}"
    except (Exception, TooSlow) as error:
        ours = [
            at for at in traceback.extract_tb(error.__traceback__) if "/site-p" not in at.filename
        ]
        return f"{error!r:.150} in {Path(ours[-1].filename).name}:{ours[-1].lineno}"
    finally:
        signal.alarm(0)
    return None


def sweep(all_readers, strangers, rounds):
    for name, (file, job, fuzzed) in all_readers.items():
        content, sound = file.read_bytes(), job()
        for damage, spoilt in damages(content, strangers, rounds * fuzzed):
            print(f"{name}, {damage}", file=sys.stderr, flush=True)  # in case it crashes Python
            file.unlink()  # a library may still have the last one open
            file.write_bytes(content if isinstance(spoilt, int) else spoilt)
            if isinstance(spoilt, int):
                os.truncate(file, spoilt)
            # Part of a table is still a table, but part of a binary file is never whole.
            must_tell = damage.startswith("cut") and b"\0" in content[:4096]
            if problem := attempt(job, sound if must_tell else None):
                print(f"{name}, {damage}: {problem}", flush=True)
        file.unlink()
        file.write_bytes(content)


def _too_slow(*_):
    raise TooSlow


if __name__ == "__main__":
    folder, rounds, *samples = Path(sys.argv[1]), int(sys.argv[2]), *map(Path, sys.argv[3:])
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGALRM, _too_slow)
    with contextlib.redirect_stdout(sys.stderr):
        found = readers.made_up(folder)
    kinds = (
        "NetCDF store",
        "finished study",
        "study's rain.nc",
        "SPC reports",
        "model's spec.json",
    )
    strangers = {name: found[name].file.read_bytes() for name in kinds}
    strangers["a gzip bomb"] = gzip.compress(bytes(10**8), 1) * 60
    sweep(readers.real(folder, *samples) if samples else found, strangers, rounds)
