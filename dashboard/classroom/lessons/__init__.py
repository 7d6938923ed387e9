"""Guided tours, as TOML files. Those in this folder ship with hookecho."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import parse_qsl

from pydantic import Field

from hookecho.core.model.spec import Frozen
from hookecho.core.support.errors import HookechoError, checked, naming
from hookecho.core.support.files import read_toml

FOLDER = Path(__file__).parent


class Step(Frozen):
    """A view, as copied from the browser's address bar, with the words that go under it."""

    link: str
    text: str = ""
    question: str
    answer: str = ""


class Lesson(Frozen):
    """Steps. `store` and `model` are for those whose links name none; by default, the first open."""

    format_version: Literal[1] = 1
    title: str
    store: str = ""
    model: str = ""
    steps: Annotated[list[Step], Field(min_length=1)]

    def view(self, step: int) -> dict[str, str]:
        """Return the whole link of a step."""
        usual = {key: name for key in ("store", "model") if (name := getattr(self, key))}
        return usual | dict(parse_qsl(self.steps[step].link.rpartition("?")[2]))


def read_lessons(folder: Path | None = None) -> dict[str, Lesson]:
    """Return the lessons in a folder of the user's, then those that ship, each by its file's name."""
    own = sorted(folder.glob("*.toml")) if folder else []
    if folder and not own:
        raise HookechoError(
            f"{folder}: holds no .toml lesson; `hookecho lessons` writes some to edit"
        )
    lessons: dict[str, Lesson] = {}
    for path in [*own, *sorted(FOLDER.glob("*.toml"))]:
        values = read_toml(path)
        with naming(path):
            lessons.setdefault(path.stem, checked(Lesson, values))
    return lessons
