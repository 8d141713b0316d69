"""Day-ahead forecasts of global ionospheric total electron content."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxtec.errors import JaxtecError

if TYPE_CHECKING:
    from jaxtec.forecasting.loading import load
    from jaxtec.io.drivers import open_drivers
    from jaxtec.io.maps import open_maps
    from jaxtec.line_of_sight import slant_delay, tec_at

__version__ = "0.1.0"
__all__ = ["JaxtecError", "load", "open_drivers", "open_maps", "slant_delay", "tec_at"]

# Resolved on first use, so that `import jaxtec` loads neither JAX nor xarray.
_HOMES = {
    "load": "jaxtec.forecasting.loading",
    "open_drivers": "jaxtec.io.drivers",
    "open_maps": "jaxtec.io.maps",
    "slant_delay": "jaxtec.line_of_sight",
    "tec_at": "jaxtec.line_of_sight",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxtec' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
