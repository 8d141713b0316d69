"""From a column's heading to the name of its driver."""

import re
import unicodedata

from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.io.drivers.omni import WORDS

# The first two are conventions that the table reader converts; the rest are drivers.
_SPELLINGS = {
    "f107_observed": "f107obs f107observed observedf107 fobs obsflux observedflux fluxobsflux "
    "radioflux107cm radioflux",
    "kp_tenths": "kp10 kpx10 kptimes10 10kp kpindex10 kpindexx10",
    "f107": "f10 f107cm f107flux f107solarflux f107adj f107adjusted adjustedf107 fadj "
    "adjustedflux fluxadjflux solarflux sfi",
    "ssn": "sn isn sunspots sunspotnumber sunspotno internationalsunspotnumber",
    "ssn_swpc": "sescsunspotnumber swpcsunspotnumber",
    "sunspot_area": "sunspotarea106hemis sunspotarea10e6hemis",
    "xray": "xrayflux xraybackground xraybackgroundflux xraybkgdflux backgroundxrayflux "
    "stanfordbackgroundxrayflux",
    "c_flares": "flaresc cclassflares",
    "m_flares": "flaresm mclassflares",
    "x_flares": "flaresx xclassflares",
    "ap": "dailyap apdaily apavg",
    "pc": "pcn",
    "b": "bt imf scalarb",
    "bx": "bxgse bxgsm imfbx",
    "by": "bygsm imfby",
    "bz": "bzgsm imfbz",
    "speed": "vsw swspeed flowspeed plasmaspeed protonspeed solarwindspeed",
    "density": "np protondensity solarwinddensity",
    "temperature": "protontemperature",
    "alpha_ratio": "nanp",
    "pressure": "pdyn dynamicpressure",
    "electric_field": "eelecrtricfield",  # as OMNIWeb spells them
    "magnetosonic_mach": "magnetosonicmuchnum",
}
_UNITS = re.compile(r"(index|nt|sfu|kms|wm2|npa|n?cm3|mvm|degrees?|deg){1,2}$")
_BOOKKEEPING = re.compile(
    r"bartels.*|idfor.*|(num|of)points.*|fluxflag|stanfordmeansolarfield.*|flares[s123]"
    r"|unnamed\d+|index|"
)


def extra_name(heading: str) -> str:
    """The heading in lower case, with an underscore between its words."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", heading).lower()))


def heading_key(heading: str) -> str:
    """What is left of a heading without its case, spaces and punctuation."""
    return extra_name(heading).replace("_", "")


_NAMES = (
    {heading_key(word.heading): name for name, word in WORDS.items()}
    | {key: name for name, keys in _SPELLINGS.items() for key in keys.split()}
    | {heading_key(name): name for name in CATALOGUE}
)


def driver_name(heading: str) -> str | None:
    """The known driver under a heading. One in another unit, such as m/s, is not known."""
    key = heading_key(heading)
    return _NAMES.get(key) or _NAMES.get(_UNITS.sub("", key))


def is_bookkeeping(heading: str) -> bool:
    """Whether the column holds row numbers, or parts of OMNI2 and SWPC files that go unused."""
    return bool(_BOOKKEEPING.fullmatch(heading_key(heading)))
