"""Persistence and the dual baseline on real maps, against independently computed values."""

import pytest

from jaxtec.forecasting.loading import load
from jaxtec.io.maps import open_maps
from jaxtec.series.maps import MapSeries
from jaxtec.verification.contenders import common_samples, lineup
from jaxtec.verification.scoring import score


@pytest.mark.parametrize(
    ("run", "origins", "rmse", "mae", "dual_rmse"),
    [
        ("code-2023-01", 554, 5.387, 3.760, 12.602),
        ("code-2023-04", 170, 7.452, 5.024, 14.548),
        ("code-2025-03", 314, 9.189, 6.551, 17.960),
        ("jpl-2012-09", 49, 5.065, 3.391, 12.686),
    ],
)
def test_reference_scores(data, run, origins, rmse, mae, dual_rmse):
    contenders = lineup([load("dual-baseline")])
    samples = common_samples(contenders, MapSeries.of(open_maps(data / "maps" / run)), None)
    found = score(contenders, samples).at()
    assert len(samples.origins) == origins
    assert found["rmse"] == pytest.approx([dual_rmse, rmse], abs=0.002)
    assert found["mae"][1] == pytest.approx(mae, abs=0.002)
