import doctest
import inspect
import re
import shlex
from importlib import import_module
from pathlib import Path

import docstring_parser
import pytest

from benchmarks import screenshot
from hookecho import core, data
from hookecho.cli import app, main
from hookecho.dashboard import pages as dashboard_pages
from hookecho.data.download.samples import SAMPLES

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
WITH_DOCTESTS = [
    ".".join(("hookecho", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__")
    for folder in ("core", "data", "dashboard")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in path.read_text()
]


@pytest.fixture
def workplace(real, tmp_path, monkeypatch):
    """An empty current folder, in which a sample that isn't at hand skips and never downloads."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(data, "fetch_sample", lambda name: real(SAMPLES[name].path))


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize(("run", "language", "code"), BLOCKS)
def test_the_manuals_examples(run, language, code, real):
    """A block marked to run must succeed. In any other, each command must at least parse."""
    if language == "python":
        exec(code, {})
        return
    if run and "fetch" in code:
        real("models/initialrun_model2.h5")  # The sample network must be at hand too.
    fetched = (lambda match: str(data.fetch_sample(match[1]))) if run else "FILE"
    lines = re.sub(r"\$\(hookecho fetch (\S+)\)", fetched, code.replace("\\\n", " ")).splitlines()
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[:1] == ["hookecho"] and run:
            assert main(words[1:]) == 0
        elif words[:1] == ["hookecho"]:
            app.parse_args(words[1:], exit_on_error=False)


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("name", WITH_DOCTESTS)
def test_the_docstrings_examples(name):
    examples = [test for test in doctest.DocTestFinder().find(import_module(name)) if test.examples]
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    for example in examples:
        for sample in re.findall(r'fetch_sample\("(.+?)"', example.docstring):
            data.fetch_sample(sample)  # A skip inside the example would count as its failure.
        runner.run(example, out=report.append)
    assert examples
    assert not runner.failures, "".join(report)


def anchors(page):
    """Return the names by which a page's headings are linked to."""
    headings = re.findall(r"^#+ (.+)", page, re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_no_example_is_missed():
    """A change of markup could otherwise leave the tests of examples with nothing to run."""
    marked = sum(len(re.findall(r"^<!-- *run", text, re.M)) for text in PAGES.values())
    assert sum(block.values[0] for block in BLOCKS) == marked > 0
    assert "hookecho.core.verify.skill" in WITH_DOCTESTS


def test_links_lead_somewhere_and_the_reference_is_whole():
    links = [
        (ROOT / ("" if name == "README.md" else "docs") / (file or name), heading)
        for name, text in PAGES.items()
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text)
    ]
    assert (ROOT / "docs/tables.md", "tracks") in links
    for path, heading in links:
        assert path.exists()
        assert not heading or heading in anchors(path.read_text()), (path, heading)
    listed = set(re.findall(r"`(\w+)", PAGES["reference.md"]))
    assert {*core.__all__, *data.__all__} <= listed


@pytest.mark.parametrize(
    ("package", "name"),
    [
        pytest.param(package, name, id=name)
        for package in (core, data)
        for name in package.__all__
        if not name.isupper() and name != "HookechoError"
    ],
)
def test_a_public_docstring_lists_every_parameter_and_the_result(package, name):
    public = getattr(package, name)
    signature = inspect.signature(public)
    docstring = docstring_parser.parse(public.__doc__ or "", docstring_parser.Style.NUMPYDOC)
    described = {
        each.strip(" *\\")
        for parameter in docstring.params
        if parameter.description
        for each in parameter.arg_name.split(",")
    }
    for parameter in signature.parameters.values():
        # The keywords that `**options` stands for may be described one by one in its place.
        spelt_out = parameter.kind is parameter.VAR_KEYWORD and described - {*signature.parameters}
        assert parameter.name in described or spelt_out
    if inspect.isfunction(public) and signature.return_annotation not in (None, "None"):
        assert docstring.returns


def test_the_tour_has_a_picture_of_every_page():
    assert list(screenshot.VIEWS) == list(dashboard_pages.PAGES)
    assert re.findall(r"\]\(pages/(.+)\.png\)", PAGES["tour.md"]) == list(screenshot.VIEWS)
