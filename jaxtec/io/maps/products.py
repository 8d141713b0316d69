"""Whose maps a file holds, and whether they are observations."""

import re
from collections.abc import Sequence
from typing import NamedTuple

KINDS = ("final", "rapid", "predicted", "model")  # best first
OWN_CENTRE, UNKNOWN_CENTRE = "JAX", "unknown"

_LONG_NAME = re.compile(r"([A-Z0-9]{3})\d[A-Z0-9]{3}([A-Z0-9]{3})_\d{11}_")
_SHORT_NAME = re.compile(r"([A-Z][A-Z0-9]{2})G\d{3}[0-9A-X]\.\d\dI")
_MAP_SUFFIX = re.compile(r"\.(\d\di|inx|ionex|nc|nc4)(\.gz|\.z)?$", re.IGNORECASE)
_SHORT_CODES = {
    "COD": {"COR": "rapid", "COP": "predicted", "C1P": "predicted", "C2P": "predicted",
            "C5P": "predicted", "CKM": "model"},
    "IGS": {"IGR": "rapid", "I1P": "predicted", "I2P": "predicted"},
    "ESA": {"ESR": "rapid", "EHR": "rapid", "E1P": "predicted", "E2P": "predicted"},
    "UPC": {"UPR": "rapid", "UHR": "rapid", "UQR": "rapid", "U2P": "predicted"},
    "JPL": {"JPR": "rapid"},
    "CAS": {"CAR": "rapid"},
    "WHU": {"WHR": "rapid"},
}  # fmt: skip
_AGENCIES = {
    "JAXTEC": OWN_CENTRE, "AIUB": "COD", "GRL/UWM": "IGS", "JPL": "JPL", "ESOC": "ESA",
    "UPC": "UPC", "NRCAN": "EMR", "GIM_AOE": "CAS", "WHU": "WHU",
}  # fmt: skip
_TITLES = {
    "predicted": r"PREDICT(ED|ION)|FORECAST\w* (GLOBAL|IONOS|V?TEC|MAP|GIM)",
    "model": r"KLOBUCHAR|BROADCAST IONOS",
    "rapid": r"RAPID",
}


class Product(NamedTuple):
    centre: str  # the IGS's three letters
    kind: str  # one of KINDS
    code: str = ""  # tells a centre's predictions apart: c1p, c2p, p0d...

    @property
    def observed(self) -> bool:
        return self.kind in KINDS[:2]

    @property
    def family(self) -> str:
        """The name of all that may be joined with it: one centre's final and rapid maps."""
        return self.centre if self.observed else str(self)

    def is_called(self, name: str) -> bool:
        names = [str(self), self.family, self.kind, f"{self.centre}-{self.kind}", self.code]
        names += ["observed"] * self.observed
        return name.lower() in map(str.lower, names)

    def __str__(self) -> str:
        return "-".join(filter(None, self))


def own_forecast(simulated: bool) -> Product:
    return Product(OWN_CENTRE, "predicted", "simulated" * simulated)


def is_named_like_maps(name: str) -> bool:
    return bool(_MAP_SUFFIX.search(name))


def identify(name: str, agency: str, remarks: Sequence[str]) -> Product:
    """By the file's IGS name, else by its header. No name makes a prediction an observation."""
    title = " ".join(remarks[:2]).upper()
    stated = next((kind for kind, words in _TITLES.items() if re.search(words, title)), "final")
    named = _from_name(name.upper())
    if named:
        overruled = named.observed and stated not in KINDS[:2]
        return named._replace(kind=stated) if overruled else named
    if "COMBINED IGS" in " ".join(remarks[:5]).upper():
        return Product("IGS", stated)
    known = (centre for word, centre in _AGENCIES.items() if word in agency.upper())
    run_by = "".join(re.findall("[A-Z0-9]", agency[20:].upper()))
    return Product(next(known, run_by or UNKNOWN_CENTRE), stated)


def _from_name(name: str) -> Product | None:
    if match := _LONG_NAME.match(name):
        centre, solution = match.groups()
        if re.fullmatch(r"PRD|P\dD|P\d\d", solution):
            return Product(centre, "predicted", solution.lower())
        return Product(centre, "final" if solution == "FIN" else "rapid")
    if match := _SHORT_NAME.match(name):
        for centre, kinds in _SHORT_CODES.items():
            if kind := kinds.get(match[1]):
                return Product(centre, kind, match[1].lower() if kind == "predicted" else "")
        return Product(match[1], "final")
    return None
