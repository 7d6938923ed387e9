import runpy
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr

from hookecho import core, data
from hookecho.cli import main

CODE = """
import torch

class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv = torch.nn.Conv2d(4, width, 3)
        self.out = torch.nn.Linear(width, 2)

    def forward(self, x):
        features = self.conv(x.permute(0, 3, 1, 2)).relu().mean((2, 3))
        return {"tornado": self.out(features).softmax(1), "features": features}
"""
COMMAND = "wrap net.py:Net s.nc --weights w.pt --arguments width=3 --out specs/mine.toml"


@pytest.fixture
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("specs").mkdir()
    Path("net.py").write_text(CODE)
    network = runpy.run_path("net.py")["Net"](3)
    torch.save(network.state_dict(), "w.pt")
    data.save_storms(data.simulate_storms(4, seed=1, size=8, heights=[1000, 2000]), "s.nc")
    return network


def test_the_draft_gives_the_networks_own_forecasts(network):
    assert main(f"{COMMAND} --field vorticity --field reflectivity".split()) == 0
    text = Path("specs/mine.toml").read_text()
    assert 'also runs on ["y", "x", "height*field"]' in text
    assert tomllib.loads(text)["output"] == {
        "kind": "probability",
        "key": "tornado",
        "class_axis": 1,
    }

    storms = data.open_storms("s.nc").load()
    fields = storms[["vorticity", "reflectivity"]]
    scaled = ((fields - fields.mean()) / fields.std()).to_dataarray("field")
    x = torch.tensor(scaled.transpose("storm", "y", "x", "field", "height").values).flatten(3)
    found = core.predict(core.load_model("specs/mine.toml"), storms)
    np.testing.assert_allclose(found, network(x)["tornado"][:, 1].detach(), rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--field vorticity --height 1000", "takes no usual layout of vorticity"),
        ("--field zdr", "no field 'zdr'"),
    ],
)
@pytest.mark.usefixtures("network")
def test_no_draft_is_written_if_nothing_fits(options, message, capsys):
    assert main(f"{COMMAND} {options}".split()) == 1
    assert message in " ".join(capsys.readouterr().err.split())
    assert not Path("specs/mine.toml").exists()


@pytest.mark.usefixtures("network")
def test_the_commands_aim_at_a_place_and_record_it(capsys):
    Path("map.py").write_text(
        "from torch import nn\n"
        "def build(): return nn.Sequential(nn.Conv2d(8, 3, 1), nn.Tanh(), nn.Conv2d(3, 1, 1))"
    )
    torch.save(runpy.run_path("map.py")["build"]().state_dict(), "map.pt")
    assert main(["wrap", "map.py:build", "s.nc", "--weights", "map.pt", "--out", "map.toml"]) == 0
    place = "s.nc --model map.toml --at x=700,y=-2000"
    assert main(f"explain {place} --method grad-cam --cam-layer 0 --out cam.nc".split()) == 0
    assert main(f"optimize {place} --steps 2 --roughness 0 --out weaker.nc".split()) == 0

    storms = data.open_storms("s.nc")
    expected = core.predict_map(core.load_model("map.toml"), storms).sel(x=750, y=-2250)
    found = xr.load_dataset("cam.nc")
    assert (found.attrs["at"], found.attrs["layer"]) == ("x=700,y=-2000", "0")
    np.testing.assert_allclose(found.probability, expected, rtol=1e-5)
    weaker = xr.load_dataset("weaker.nc")
    moved = (weaker.vorticity != storms.vorticity).any(["storm", "height"])
    assert moved.sum() == moved.sel(x=750, y=-2250) == 1
    assert (
        main(["explain", "s.nc", "--model", "map.toml", "--cam-layer", "0", "--out", "x.nc"]) == 1
    )
    assert "saliency takes no layer" in capsys.readouterr().err
