"""Rows as Markdown tables. A key's ending says how its values are written."""

import re
from typing import Any

from benchmarks.timing import Row

_TITLES = {"ours_s": "jaxtec", "peer_s": "Peer's time", "ratio": "Speed-up", "gmacs": "GMACs"}
_JSON_ONLY = {"group", "rounds", "first_s", "peer_first_s", "peers_s", "macs"}


def table(rows: list[Row]) -> str:
    """A column for each key that has a value in any row."""
    ordered = dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row)
    keys = [
        key
        for key in ordered
        if key not in _JSON_ONLY and any(row.get(key) is not None for row in rows)
    ]
    lines = [[_title(key) for key in keys], ["---"] * len(keys)]
    lines += [[cell(key, row.get(key)) for key in keys] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(key: str, value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if key.endswith("_s"):
        return f"{_figure(value)} s" if value >= 0.9995 else f"{_figure(1e3 * value)} ms"
    if key.endswith("_bytes"):
        return f"{_figure(value / 1e9)} GB" if value >= 1e9 else f"{_figure(value / 1e6)} MB"
    if key.endswith("_share"):
        return f"{_figure(100 * value, 2)} %"
    if key.endswith("ratio"):
        return f"{_figure(value)}x"
    if key == "difference":
        return f"{value:.0e}"
    return f"{value:,}" if isinstance(value, int) else _figure(value, 4)


def _title(key: str) -> str:
    words = re.sub(r"_(s|bytes|ratio)$", "", key).replace("_", " ").capitalize()
    return _TITLES.get(key, words)


def _figure(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if value >= 10 ** (digits - 1) else f"{value:#.{digits}g}".rstrip(".")
