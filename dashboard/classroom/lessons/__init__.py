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
    link: str
    """A view, as copied from the browser's address bar."""
    text: str = ""
    question: str
    answer: str = ""

    @property
    def view(self) -> dict[str, str]:
        return dict(parse_qsl(self.link.rpartition("?")[2]))


class Lesson(Frozen):
    format_version: Literal[1] = 1
    title: str
    steps: Annotated[list[Step], Field(min_length=1)]


def read_lessons(folder: Path | None = None) -> dict[str, Lesson]:
    """The lessons in a folder of the user's, then the five that ship, each by its file's name."""
    own = sorted(folder.glob("*.toml")) if folder else []
    if folder and not own:
        raise HookechoError(
            f"{folder}: holds no .toml lesson; `hookecho lessons` writes five to edit"
        )
    lessons: dict[str, Lesson] = {}
    for path in [*own, *sorted(FOLDER.glob("*.toml"))]:
        values = read_toml(path)
        with naming(path):
            lessons.setdefault(path.stem, checked(Lesson, values))
    return lessons
