"""Step 3: the user's table of physical processes and their preferred drivers."""

import re
from collections.abc import Collection
from pathlib import Path

from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.io.drivers.headings import driver_name, extra_name

BUILT_IN = Path(__file__).with_name("priorities.txt")
_MOST_BYTES = 100_000
_EXAMPLE = "Auroral electrojet: au, ae, al"

Priorities = dict[str, str]  # each driver's process, the most preferred driver first


def read_priorities(path: Path, extras: Collection[str] = ()) -> Priorities:
    """`extras` are the names that the user's own driver tables add to the catalogue."""
    if path.stat().st_size > _MOST_BYTES:
        raise JaxtecError(f"{path} is over {_MOST_BYTES:,} bytes. Give a priority table instead.")
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeError:
        raise JaxtecError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    processes: dict[str, str] = {}
    priorities: Priorities = {}
    for number, line in enumerate(lines, 1):
        if not (text := line.partition("#")[0].strip()):
            continue
        try:
            process, names = _row(text, {*CATALOGUE, *extras})
            process = processes.setdefault(process.casefold(), process)
            for name in names:
                if priorities.setdefault(name, process) != process:
                    raise JaxtecError(f"{name} is under {priorities[name]!r} too. Name it once.")
        except JaxtecError as error:
            raise JaxtecError(f"{path}, line {number}: {error}") from None
    if not priorities:
        raise JaxtecError(f"{path} names no driver. Write lines such as {_EXAMPLE!r}.")
    return priorities


def _row(text: str, choices: set[str]) -> tuple[str, list[str]]:
    process, _, drivers = text.partition(":")
    if text.count(":") != 1 or not (process := " ".join(process.split())):
        raise JaxtecError(f"Write one process, a colon and its drivers, as in {_EXAMPLE!r}.")
    names = []
    for item in re.split(r"[,;]", drivers):
        # "Flow speed" is one name, and "au ae" are two.
        for word in [item] if _name(item, choices) else item.split():
            if not (name := _name(word, choices)):
                raise unknown_choice("driver", word, choices)
            names.append(name)
    return process, names


def _name(spelling: str, choices: set[str]) -> str | None:
    return next((n for n in (extra_name(spelling), driver_name(spelling)) if n in choices), None)
