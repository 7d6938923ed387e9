"""An option is used or refused, and never ignored."""

from pathlib import Path

import pytest

from hookecho import data
from hookecho.cli import main
from hookecho.cli.options import Selection


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("options") / "nulls.nc"
    storms = data.simulate_storms(3)
    data.save_storms(storms.assign(label=0 * storms["label"]), path)
    return path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("explain {} --out r.nc --count 2", "--count is the size of a case set"),
        ("optimize {} --out r.nc --count 2", "--count is the size of a case set"),
        ("explain {} --out r.nc --cases best-hits", "no storm has the label 1"),
        ("predict {} --out p.csv --sounding-time 2020-01-01", "--sounding-time needs a file"),
        ("predict {} --out p.xlsx", "end the name in .csv or .nc"),
        ("explain {} --out r.nc --baseline mean", "baseline"),
        ("evaluate {} --overwrite", "--overwrite has nothing to replace"),
        ("evaluate {} --out scores.csv", "this result is NetCDF"),
        (
            "evaluate {}",
            "nulls.nc: skill can't be measured: all 3 labelled storms have the label 0",
        ),
        ("evaluate {} --draws 1000000000", "Must be from 1 to 10,000"),
        ("train {} --out m --epoch-size 1000000000000", "Must be from 1 to 10,000,000"),
        ("train {} --out m --seed 99999999999999999999999", "Must be from 0 to 4,294,967,295"),
        ("simulate --out s.nc --seed=-1", "Must be from 0 to 4,294,967,295"),
        ("sanity {} --iterations 1000000000000", "Must be from"),
        ("serve --password secret", "--password goes with --share"),
        ("serve --reports r.csv", "--reports needs real storms"),
    ],
)
def test_an_option_that_cannot_be_used_is_refused(
    store, tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.format(store).split()) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_a_count_alone_sizes_the_default_set():
    assert Selection().or_best_hits(100) == Selection()
    assert Selection().or_best_hits(101) == Selection(cases="best-hits")
    assert Selection(count=5).or_best_hits(70) == Selection(cases="best-hits", count=5)


def test_lessons_replace_only_lessons(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("1-saliency.toml", "mine.toml"):
        Path(name).write_text("my work")
    assert main(["lessons", "--out", "."]) == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my work"] * 2
    assert main(["lessons", "--out", ".", "--overwrite"]) == 0
    assert len(list(tmp_path.iterdir())) == 7
    assert [path.name for path in tmp_path.iterdir() if path.read_text() == "my work"] == [
        "mine.toml"
    ]
