"""The thin shell on which a map's electrons are taken to lie."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self


class Shell(NamedTuple):
    """By default CODE's and the IGS's."""

    height_km: float = 450.0
    radius_km: float = 6371.0

    @classmethod
    def from_attrs(cls, attrs: Mapping[Any, Any]) -> Self:
        return cls(**{name: float(attrs[name]) for name in cls._fields if name in attrs})
