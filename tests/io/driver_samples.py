"""Small made-up files in each driver form, all about 23 April 2023."""

import json

import numpy as np
import xarray as xr

DAY = "2023-04-23"
AT_1_AU = 1.0111  # the square of that day's distance to the Sun, from an almanac
KP_TENTHS, AP = [3, 7, 10, 33, 57, 60, 83, 90], [2, 3, 4, 18, 67, 80, 236, 400]
KP = np.array([1, 2, 3, 10, 17, 18, 25, 27]) / 3


def omni2(dst=(-5, -213, 99999), f107=135.2):
    rows = []
    for hour, value in enumerate(dst):
        words = dict.fromkeys(range(1, 56), "1.0")
        words |= {1: 2023, 2: 113, 3: hour, 25: "9999.", 39: 57, 40: 99, 41: value, 42: 999}
        words |= {51: f107}
        rows.append(f"{words.pop(1)}" + "".join(f"{word:>6}" for word in words.values()))
    return "\n".join(rows) + "\n"


def kyoto(values=range(-24, 0), version=1, base=0):
    hours = "".join(f"{value:4}" for value in values)
    return f"DST2304*23PPX{version}20{base:4}{hours} -12\n\n[Created at some time]\n"


def gfz(status=2):
    kp, ap = " ".join(f"{value:6.3f}" for value in KP), " ".join(map(str, AP))
    return (
        "#YYY MM DD  days  days_m  Bsr dB    Kp1\n"
        f"2023 04 23 33350 33350.5 2587 15 {kp} {ap} 101  88 130.0 131.4 {status}\n"
        f"2023 04 24 33351 33351.5 2587 16 {'-1.000 ' * 8}{'-1 ' * 8} -1 -1 -1.0 -1.0 0\n"
    )


def celestrak_text():
    row = f"2587 15 {' '.join(map(str, KP_TENTHS))} 343 {' '.join(map(str, AP))} 101 1.5 7 88"
    return (
        "DATATYPE CssiSpaceWeather\nBEGIN OBSERVED\n"
        f"2023 04 23 {row} 131.4 0 150.0 151.0 130.0 152.0 153.0\nEND OBSERVED\n"
        f"BEGIN DAILY_PREDICTED\n2023 04 24 {row} 140.0 150.0 151.0 139.0 152.0 153.0\n"
    )


def celestrak_csv():
    indices = ",".join(f"{index}{n}" for index in ("KP", "AP") for n in range(1, 9))
    row = ",".join(map(str, KP_TENTHS + AP)) + ",88,130.0,131.4"
    return (
        f"DATE,{indices},ISN,F10.7_OBS,F10.7_ADJ,F10.7_DATA_TYPE,F10.7_OBS_CENTER81\n"
        f"2023-04-23,{row},OBS,150\n2023-04-24,{row},PRD,150\n2023-05-01,{row},PRM,150\n"
    )


def daily_solar_data():
    return (
        ":Product: Daily Solar Data  DSD.txt\n# Date\n"
        "2023 04 23  130  87  350  2  -999  B4.4  5  1  0  3  0  0  0\n"
        "2023 04 24   -1  -1   -1 -1  -999     * -1 -1 -1 -1 -1 -1 -1\n"
    )


def kp_feed():
    rows = zip(range(0, 24, 3), KP.round(2), AP, strict=True)
    return json.dumps(
        [{"time_tag": f"{DAY}T{hour:02}:00:00", "Kp": kp, "a_running": ap} for hour, kp, ap in rows]
    )


def omniweb_page():
    return (
        "<B>Listing for omni2 data</B><hr><pre>Selected parameters:\n"
        " 1 Kp index\n 2 Bartels rotation number\n 3 Dst-index, nT\n\nYEAR DOY HR  1    2     3\n"
        "2023 113  0 57 2587    -5\n2023 113  1 99 2587 99999\n</pre>\n"
    )


def table():
    return (
        "time,F10.7,Dst,Kp,My index\n"
        f"{DAY} 00:00,135.2,-12,2.33,1.5\n{DAY} 01:00,135.2,-15,2.33,1234.5\n"
        f"{DAY} 02:00,135.2,-8,2.33,0.25\n{DAY} 03:00,135.2,4,3.0,\n"
    )


def goes(path, flux, name="xrsb_flux", **others):
    """Writes a sample for each minute from the start of the day."""
    seconds = (np.datetime64(DAY) - np.datetime64("2000-01-01T12")) / np.timedelta64(1, "s")
    time = ("time", seconds + 60 * np.arange(len(flux)), {"units": "seconds since 2000-01-01T12"})
    flux = ("time", np.asarray(flux, np.float32), {"_FillValue": np.float32(-9999)})
    xr.Dataset({name: flux, **others}, {"time": time}).to_netcdf(path, engine="h5netcdf")
    return path


TEXTS = (
    omni2, kyoto, gfz, celestrak_text, celestrak_csv, daily_solar_data, kp_feed, omniweb_page, table
)  # fmt: skip


def save(folder, text, name="drivers.txt"):
    path = folder / name
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path
