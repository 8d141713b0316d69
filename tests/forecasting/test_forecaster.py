import numpy as np
import pytest

import jaxtec
from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.series.simulation import simulate

MAPS = simulate(5, Grid.regular(20, 45))[0]


def test_the_baselines_follow_their_equations():
    values, lead = MAPS.values, np.arange(24)[:, None, None]
    inertia = 1 - lead / 23
    expected = {
        "persistence": values[-24:],
        "recent-mean": (values[-24:] + values[-48:-24]) / 2,
        "dual-baseline": inertia * values[-1] + (1 - inertia) * values[-24:],
    }
    for name, tec in expected.items():
        forecast = jaxtec.load(name).forecast(MAPS)
        np.testing.assert_allclose(forecast.tec, tec, rtol=1e-5)
        assert (forecast.rms > 0).all()
        assert forecast.time[0] == MAPS.time[-1] + np.timedelta64(1, "h")


def test_a_forecast_is_on_the_axes_that_it_was_given():
    model = jaxtec.load("persistence")
    turned = MAPS.assign_coords(lon=MAPS.lon % 360).sortby(["lat", "lon"]).transpose("lon", ...)
    forecast = model.forecast(turned, origin="2001-03-03 23:00", hours=30)
    expected = turned.transpose("time", "lat", "lon")[[*range(48, 72), *range(48, 54)]]
    np.testing.assert_array_equal(forecast.tec, expected)
    np.testing.assert_array_equal(forecast.lon, turned.lon)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"maps": MAPS[:47]}, "Too little history.* there are 47 h"),
        ({"maps": MAPS.drop_isel(time=range(90, 94))}, "after a gap of more than 3 h"),
        ({"maps": MAPS, "origin": "2001-04-01"}, "no usable map at 2001-04-01"),
        ({"maps": MAPS, "origin": "2001-03-04T10:30"}, "last one before it is at 2001-03-04 10:00"),
        ({"maps": MAPS, "hours": 0}, "whole hours ahead"),
        ({"maps": MAPS.values}, "must be a DataArray"),
    ],
)
def test_an_impossible_request_names_its_cause(request_, message):
    with pytest.raises(JaxtecError, match=message):
        jaxtec.load("persistence").forecast(**request_)


def test_a_short_gap_is_filled_and_reported(caplog):
    forecast = jaxtec.load("persistence").forecast(MAPS.drop_isel(time=range(110, 113)))
    assert np.isfinite(forecast.tec).all()
    assert "between 2001-03-05 13:00 and 2001-03-05 17:00" in caplog.text


def test_a_model_that_is_not_there(tmp_path):
    with pytest.raises(JaxtecError, match="Did you mean 'persistence'"):
        jaxtec.load("persistance")
    with pytest.raises(JaxtecError, match="holds no model"):
        jaxtec.load(tmp_path)
