"""Small IONEX files, written line by line and apart from the package's own writer."""

from datetime import datetime, timedelta

import numpy as np

LAT, LON = (60.0, 30.0, 0.0, -30.0, -60.0), tuple(range(-180, 181, 18))
DAY = datetime(2023, 4, 20)


def tenths(maps=3, seed=0, lat=LAT, lon=LON):
    values = np.random.default_rng(seed).integers(0, 1500, (maps, len(lat), len(lon)))
    if abs(lon[-1] - lon[0]) == 360:
        values[..., -1] = values[..., 0]
    return values


def record(text, label):
    return f"{text:60}{label:20}\n"


def ionex(values, start=DAY, hours=12, *, rms=None, lat=LAT, lon=LON, title="", run_by="AIUB"):
    def axis(points):
        return f"{points[0]:6.1f}{points[-1]:6.1f}{points[1] - points[0]:6.1f}"

    lines = [
        record("     1.0            IONOSPHERE MAPS     GNSS", "IONEX VERSION / TYPE"),
        record(f"{'test':20}{run_by:20}21-APR-23 06:20", "PGM / RUN BY / DATE"),
        record(title, "COMMENT"),
        record(f"{len(values):6d}", "# OF MAPS IN FILE"),
        record("  6371.0", "BASE RADIUS"),
        record("     2", "MAP DIMENSION"),
        record("   450.0 450.0   0.0", "HGT1 / HGT2 / DHGT"),
        record("  " + axis(lat), "LAT1 / LAT2 / DLAT"),
        record("  " + axis(lon), "LON1 / LON2 / DLON"),
        record("    -1", "EXPONENT"),
        record("", "END OF HEADER"),
    ]
    for kind, maps in (("TEC", values), ("RMS", [] if rms is None else rms)):
        for number, rows in enumerate(maps):
            epoch = (start + timedelta(hours=hours * number)).timetuple()[:6]
            lines.append(record(f"{number + 1:6d}", f"START OF {kind} MAP"))
            lines.append(record("".join(f"{part:6d}" for part in epoch), "EPOCH OF CURRENT MAP"))
            for latitude, row in zip(lat, rows.tolist(), strict=True):
                lines.append(record(f"  {latitude:6.1f}{axis(lon)} 450.0", "LAT/LON1/LON2/DLON/H"))
                for first in range(0, len(row), 16):
                    lines.append("".join(f"{v:5d}" for v in row[first : first + 16]) + "\n")
            lines.append(record(f"{number + 1:6d}", f"END OF {kind} MAP"))
    return "".join([*lines, record("", "END OF FILE")])


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def save_day(path, day=0, seed=0, hours=12, **options):
    """Writes the day that is `day` days after DAY, and returns its TEC."""
    axes = {name: options[name] for name in ("lat", "lon") if name in options}
    values = tenths(24 // hours + 1, seed, **axes)
    save(path, ionex(values, DAY + timedelta(day), hours, **options))
    return tecu(values)


def tecu(values):
    return np.where(values == 9999, np.nan, values / 10).astype(np.float32)
