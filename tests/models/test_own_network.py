"""The recipe in docs/extending.md, as a user would follow it."""

import re
from pathlib import Path

import pytest

import jaxtec
from jaxtec.config import load_config
from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.series.simulation import simulate
from jaxtec.workflows.train import train

PAGE = Path(__file__).parents[2] / "docs" / "extending.md"


def test_the_documented_file_trains_and_is_run_only_when_named(tmp_path, monkeypatch):
    path = tmp_path / "smoother.py"
    path.write_text(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.S)[1])
    monkeypatch.setenv("JAXTEC_NETWORKS", str(path))
    maps, _ = simulate(22, Grid.regular(30, 60))
    maps.to_netcdf(tmp_path / "maps.nc")
    settings = {"data.maps": str(tmp_path / "maps.nc"), "model.prior": "none", "network.width": 8}
    train(load_config(str(path), settings | {"train.steps": 50}), tmp_path / "run", report=False)

    model = jaxtec.load(tmp_path / "run")
    ours, prior = (m.forecast(maps[:-24]).tec - maps for m in (model, model.prior_only()))
    assert model.name == "smoother"
    assert abs(ours).mean() < 0.8 * abs(prior).mean()
    monkeypatch.delenv("JAXTEC_NETWORKS")
    with pytest.raises(JaxtecError, match="JAXTEC_NETWORKS"):
        jaxtec.load(tmp_path / "run")


@pytest.mark.parametrize(("text", "message"), [("1 / 0", "ZeroDivision"), ("", "one subclass")])
def test_a_faulty_file_is_named(text, message, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(text)
    monkeypatch.setenv("JAXTEC_NETWORKS", str(tmp_path / "mine.py"))
    with pytest.raises(JaxtecError, match=f"mine.py.*{message}"):
        load_config("pmgc", {"model.network": "mine"})
