import json
from pathlib import Path

import numpy as np

NOTEBOOK = Path(__file__).parents[1] / "docs" / "live-network.ipynb"


def test_the_notebook_goes_from_a_live_network_to_a_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads(NOTEBOOK.read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    names["app"].stop()

    expected = names["network"](names["x"]).sigmoid().detach()[:, 0]
    np.testing.assert_allclose(names["forecasts"], expected, atol=1e-4)
    strongest = names["maps"].vorticity.argmax(...)
    assert names["likeliest"].vorticity[strongest] > 0.5 * names["likeliest"].vorticity.max()
    assert (tmp_path / "mesocyclone.png").exists()
