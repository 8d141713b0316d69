import numpy as np
import pytest

import jaxtec
from jaxtec.config import load_config
from jaxtec.forecasting.loading import SHIPPED
from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.io.maps import open_archive
from jaxtec.series.simulation import simulate


@pytest.fixture(scope="module")
def model():
    return jaxtec.load()


@pytest.fixture(scope="module")
def week():
    return simulate(7)[0]


def rms_of(field):
    return float((field**2).mean() ** 0.5)


def test_the_file_is_small_and_is_what_its_config_describes(model):
    config = load_config("shipped")
    assert SHIPPED.stat().st_size < 10e6
    assert model.config["prior"] == config.prior.to_dict()
    assert (model.shape.history, model.shape.context, model.shape.horizon) == (48, 168, 72)
    assert all(CATALOGUE[name].live for name in model.shape.drivers)
    assert len(model.seen) == 8
    assert "CODE" in model.provenance["credit"]


def test_the_forecast_scales_with_the_level_of_tec(model, week):
    np.testing.assert_allclose(
        model.forecast(week / 8).tec * 8, model.forecast(week).tec, rtol=1e-3, atol=1e-2
    )


def test_a_longer_forecast_begins_with_the_shorter_one_and_grows_less_certain(model, week):
    day, three = model.forecast(week), model.forecast(week, hours=72)
    np.testing.assert_allclose(three.tec[:24], day.tec, atol=1e-3)
    assert rms_of(three.rms[0]) < rms_of(three.rms[23]) < rms_of(three.rms[71])


@pytest.mark.parametrize(
    "change",
    [
        lambda maps: 0 * maps,
        lambda maps: 0 * maps + 9.2,
        lambda maps: maps - 8,
        lambda maps: maps[-48:],
        lambda maps: maps[-61::2],
        lambda maps: maps.where(abs(maps.lat) < 80),
    ],
    ids=["zeros", "constant", "negative", "two days", "2-hourly", "no poles"],
)
def test_unusual_products_give_a_forecast_near_their_last_day(model, week, change):
    maps = change(week)
    forecast = model.forecast(maps)
    assert np.isfinite(forecast.to_dataarray()).all()
    assert forecast.tec.min() >= 0
    assert forecast.rms.min() > 0
    assert float(forecast.tec.mean()) == pytest.approx(float(maps[-24:].mean()), rel=0.15, abs=0.05)


def test_noise_on_the_newest_map_is_damped_and_widens_the_rms(model, week):
    noisy = week.copy()
    noisy[-1] += np.random.default_rng(0).normal(0, 4, week.shape[1:])
    before, after = model.forecast(week), model.forecast(noisy)
    assert rms_of(after.tec - before.tec) < 2
    widening = after.rms.mean(["lat", "lon"]) / before.rms.mean(["lat", "lon"])
    assert widening.min() > 1
    assert widening.mean() > 1.2


def test_a_storm_in_kp_lowers_tomorrow_at_high_latitudes(model, week):
    def high_latitudes(kp):
        drivers = week.isel(lat=0, lon=0, drop=True).to_dataset(name="kp") * 0 + kp
        tec = model.forecast(week, drivers).tec[12:]
        return float(tec.where(abs(tec.lat) > 50).mean())

    assert high_latitudes(7) < 0.95 * high_latitudes(1)


def test_it_beats_recent_mean_as_issued_on_rapid_maps_that_it_has_not_seen(model, data):
    archive, origin = open_archive(data / "maps/code-rapid-2024-08"), np.datetime64("2024-08-03")
    assert not any(period.holds(archive.maps.time.values).any() for period in model.seen)
    ours, rival = (
        rms_of(each.forecast(archive.as_issued(origin)).tec - archive.maps)
        for each in (model, jaxtec.load("recent-mean"))
    )
    assert ours < rival
