"""Pages that need nothing else to be read or printed."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from jaxtec import __version__
from jaxtec.io.paths import replacing


def write_page(template: str, path: Path, figures: dict[str, Figure], **values: Any) -> None:
    """Fills a template of this package, which finds the figures in `pictures`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    pictures = {name: _embedded(figure) for name, figure in figures.items()}
    page = environment.get_template(template).render(
        pictures=pictures, version=__version__, **values
    )
    with replacing(path) as partial:
        partial.write_text(page, "utf-8", "replace")


def _embedded(figure: Figure) -> str:
    picture = io.BytesIO()
    if figure.axes[0].images:  # as PNG, maps take five times the bytes and twice the time
        kind, options = "jpeg", {"quality": 88, "subsampling": 0}
    else:
        kind, options = "png", {"compress_level": 3}
    figure.savefig(picture, format=kind, dpi=150, pil_kwargs=options)
    return f"data:image/{kind};base64,{base64.b64encode(picture.getvalue()).decode()}"


def _number(value: float | None, digits: int = 3, times: float = 1, sign: str = "") -> str:
    if value is None or not np.isfinite(value):
        return "\N{EN DASH}"
    return f"{value * times:{sign}z.{digits}f}".replace("-", "\N{MINUS SIGN}")
