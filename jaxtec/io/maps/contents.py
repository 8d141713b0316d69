"""What every map format is read into."""

from typing import Any, NamedTuple

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.io.ionex.provenance import Provenance
from jaxtec.io.maps.products import Product
from jaxtec.io.shell import Shell

Axes = tuple[tuple[float, ...], tuple[float, ...]]  # latitudes and longitudes, as stored
# `tec` and perhaps `rms`. Indexing one with rows gives float32 TECU on (time, lat, lon).
Fields = dict[str, Any]


class Contents(NamedTuple):
    """What a file says about its maps."""

    product: Product
    times: np.ndarray  # datetime64[s], each once
    axes: Axes
    shell: Shell
    provenance: Provenance | None  # of jaxtec's own forecasts
    simulated: bool
    created: np.datetime64 | None = None


class NotMapsError(JaxtecError):
    """The file is something else, as opposed to damaged maps."""
