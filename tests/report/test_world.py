import numpy as np
import pytest
from matplotlib.figure import Figure

from jaxtec.report.world import coastlines, draw_map


def distance_to_coast(lon, lat):
    return np.nanmin(np.hypot(*(coastlines() - [lon, lat]).T))


def test_coasts_pass_known_capes_and_leave_the_ocean_empty():
    for cape in [(20.0, -34.8), (-9.0, 37.0), (142.5, -10.7), (77.5, 8.1)]:
        assert distance_to_coast(*cape) < 0.5
    assert distance_to_coast(-123.4, -48.9) > 20  # Point Nemo


@pytest.mark.parametrize(
    "lon", [np.arange(-180, 181, 5), np.arange(0, 360, 5), np.arange(150, 211, 5)]
)
@pytest.mark.parametrize("lat", [np.arange(87.5, -88, -2.5), np.arange(-40, 41, 10)])
def test_a_value_is_drawn_at_its_place(lat, lon):
    values = np.outer(lat == 30, lon % 360 == 170).astype(float)
    image = draw_map(Figure().subplots(), values, lat, lon)
    west, east, south, north = image.get_extent()
    picture = image.get_array()
    row, column = np.add(np.unravel_index(picture.argmax(), picture.shape), 0.5) / picture.shape
    assert west + column * (east - west) == pytest.approx(170, abs=1)
    assert north - row * (north - south) == pytest.approx(30, abs=1)
