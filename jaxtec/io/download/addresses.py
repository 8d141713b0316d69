"""The archives' base addresses, and the user's replacements for them."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit

from jaxtec.errors import JaxtecError, unknown_choice

DEFAULT_ADDRESSES = {
    "code": "https://www.aiub.unibe.ch/download/CODE",
    "omni2": "https://spdf.gsfc.nasa.gov/pub/data/omni/low_res_omni",
    "gfz": "https://kp.gfz.de/app/files",
    "kyoto": "https://wdc.kugi.kyoto-u.ac.jp",
    "swpc": "https://services.swpc.noaa.gov",
    "dsd": "https://www.ngdc.noaa.gov/stp/space-weather/swpc-products/annual_reports"
    "/daily_solar_indices_summaries/daily_solar_data",
    "goes": "https://data.ngdc.noaa.gov/platforms/solar-space-observing-satellites/goes",
}


def variable(archive: str) -> str:
    return f"JAXTEC_{archive.upper()}_URL"


def base_addresses(given: Mapping[str, str]) -> dict[str, str]:
    """Each archive's address: the one given, else its environment variable, else the default."""
    for archive in given.keys() - DEFAULT_ADDRESSES:
        raise unknown_choice("archive", archive, DEFAULT_ADDRESSES)
    return {
        archive: _checked(archive, given.get(archive, os.environ.get(variable(archive)) or default))
        for archive, default in DEFAULT_ADDRESSES.items()
    }


def _checked(archive: str, address: str) -> str:
    address = address.strip().rstrip("/")
    try:
        parts = urlsplit(address)
        plain = not (parts.username or parts.password or parts.query or parts.fragment)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            return address
    except ValueError:
        pass
    # The address is not repeated, since it may hold a password.
    raise JaxtecError(
        f"The address of the {archive} archive is not usable. Give --address {archive}=URL or "
        f"{variable(archive)} a folder that starts with http:// or https://, with no login or query."
    )
