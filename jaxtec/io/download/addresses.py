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


def base_addresses(given: Mapping[str, str], mirror: str | None = None) -> dict[str, str]:
    """Each archive's folder. What is given comes before the environment, then the default.

    A mirror stands in for every archive's host, and has their folders under their usual paths.
    """
    for archive in given.keys() - DEFAULT_ADDRESSES:
        raise unknown_choice("archive", archive, DEFAULT_ADDRESSES)
    addresses = {}
    for archive, default in DEFAULT_ADDRESSES.items():
        variable, path = f"JAXTEC_{archive.upper()}_URL", urlsplit(default).path
        choices = [
            (f"--address {archive}=URL", given.get(archive), ""),
            ("--mirror", mirror, path),
            (variable, os.environ.get(variable) or None, ""),
            ("JAXTEC_MIRROR_URL", os.environ.get("JAXTEC_MIRROR_URL") or None, path),
        ]
        chosen = (
            _checked(url, setting) + below for setting, url, below in choices if url is not None
        )
        addresses[archive] = next(chosen, default)
    return addresses


def _checked(address: str, setting: str) -> str:
    address = address.strip().rstrip("/")
    try:
        parts = urlsplit(address)
        plain = not (parts.username or parts.password or parts.query or parts.fragment)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            return address
    except ValueError:
        pass
    # The address is not repeated, since it may hold a password.
    raise JaxtecError(f"Give {setting} an http:// or https:// folder, with no login or query.")
