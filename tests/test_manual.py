import re
import shlex
from pathlib import Path

import pytest

from hookecho import core, data
from hookecho.cli import app, main

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
BLOCKS = [
    pytest.param(bool(run), language, code, id=f"{name}-{k}")
    for name, text in sorted(PAGES.items())
    for k, (run, language, code) in enumerate(
        re.findall(r"(<!-- run -->\n)?```(\w+)\n(.*?)```", text, re.S)
    )
    if language == "sh" or run
]


@pytest.mark.parametrize(("run", "language", "code"), BLOCKS)
def test_the_manuals_examples(run, language, code, real, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if language == "python":
        exec(code, {})
        return
    if run and "fetch" in code:
        real("models/initialrun_model2.h5")  # so that nothing is downloaded
    fetched = (lambda match: str(data.fetch_sample(match[1]))) if run else "FILE"
    lines = re.sub(r"\$\(hookecho fetch (\S+)\)", fetched, code.replace("\\\n", " ")).splitlines()
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[:1] == ["hookecho"]:
            assert main(words[1:]) == 0 if run else app.parse_args(words[1:], exit_on_error=False)


def test_links_lead_somewhere_and_the_reference_is_whole():
    for name, text in PAGES.items():
        for link in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (ROOT / ("" if name == "README.md" else "docs") / link).exists(), (name, link)
    listed = set(re.findall(r"`(\w+)", PAGES["reference.md"]))
    assert {*core.__all__, *data.__all__} <= listed
