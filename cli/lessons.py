"""The command that copies the lessons."""

import shutil
from pathlib import Path

from hookecho.cli.console import say
from hookecho.cli.options import Overwrite


def lessons(*, out: Path, overwrite: Overwrite = False) -> None:
    """Copy the lessons into a folder, to edit and then open with --lessons.

    Parameters
    ----------
    out
        The folder, which is made if there is none. Other files in it are left alone.
    """
    from hookecho.core.support.errors import HookechoError
    from hookecho.core.support.files import require_free, writing
    from hookecho.core.support.overlap import note_input, real_path
    from hookecho.dashboard.classroom.lessons import FOLDER

    if out.is_file():
        raise HookechoError(f"{out}: is a file; give the name of a folder")
    originals = sorted(note_input(FOLDER).glob("*.toml"))
    real_path(out).mkdir(parents=True, exist_ok=True)
    for original in originals:
        require_free(out / original.name, overwrite)
    for original in originals:
        with writing(out / original.name, overwrite) as draft:
            shutil.copyfile(original, draft)
    say(f"Wrote the lessons to {out}. Open them with: hookecho --lessons {out}")
