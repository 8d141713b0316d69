import pytest

from jaxtec.config import load_config
from jaxtec.grid import Grid
from jaxtec.series.simulation import simulate
from jaxtec.workflows.train import train


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Overrides for the smallest PMGC on a coarse grid, which compiles and trains in seconds."""
    path = tmp_path_factory.mktemp("maps") / "maps.nc"
    maps, _ = simulate(22, Grid.regular(20, 45))
    maps.drop_attrs().to_netcdf(path)
    sizes = {"channels": 2, "coder_layers": 2, "temporal_rank": 2, "channel_rank": 4, "width": 4}
    switches = {"fast_branch": False, "slow_branch": False, "conditioning": False}
    network = sizes | switches | {"blocks": 1, "hidden": 4}
    return {f"network.{name}": value for name, value in network.items()} | {
        "data.maps": str(path),
        "model.prior": "persistence",
        "train.steps": 60,
        "train.validate_every": 10,
    }


@pytest.fixture(scope="session")
def tiny_flags(tiny):
    return ["train", "--config=pmgc", *(f"--config.{key}={value}" for key, value in tiny.items())]


@pytest.fixture(scope="session")
def unbroken(tiny, tmp_path_factory):
    """The work directory of a finished tiny run. Copy it before changing it."""
    workdir = tmp_path_factory.mktemp("unbroken")
    train(load_config("pmgc", tiny), workdir, report=False)
    return workdir
