"""From the paths that a user gives to parsed files."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.io.download.cache import resolve
from jaxtec.io.maps import cache
from jaxtec.io.maps.cache import MapFile
from jaxtec.io.maps.contents import NotMapsError
from jaxtec.io.maps.stores import is_zarr
from jaxtec.io.paths import PathLike, Paths, find_files

log = logging.getLogger(__name__)

_ONLY = re.compile(r"only:([\w-]+):(.+)", re.DOTALL)
_MANY_FILES = 200  # about a second


def find_maps(paths: Paths) -> tuple[list[MapFile], dict[Path, JaxtecError]]:
    """The map files, and why each other file is not one. `only:PRODUCT:PATH` picks one product."""
    groups: dict[str | None, list[PathLike]] = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        match = _ONLY.fullmatch(os.fspath(path))
        groups.setdefault(match and match[1], []).append(match[2] if match else path)
    files: dict[Path, MapFile] = {}
    others: dict[Path, JaxtecError] = {}
    for product, group in groups.items():
        candidates = with_stores_whole(find_files(resolve(group, "maps")))
        results = dict(zip(candidates, _read_all(candidates), strict=True))
        found = [file for file in results.values() if isinstance(file, MapFile)]
        others |= {path: why for path, why in results.items() if isinstance(why, JaxtecError)}
        files |= {file.path: file for file in (_only(product, found) if product else found)}
    return [files[path] for path in sorted(files)], others


def require_maps(paths: Paths) -> list[MapFile]:
    """The map files, of which there must be one."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files, others = find_maps(paths)
    pass_over(others, paths, bool(files), "maps")
    return files


def pass_over(
    others: dict[Path, JaxtecError], paths: Iterable[PathLike], found: bool, wanted: str
) -> None:
    """Other files are passed over in folders and globs, but not when named or damaged."""
    if damaged := [path for path, why in others.items() if not isinstance(why, NotMapsError)]:
        more = f" Also unreadable: {listed(damaged[1:])}." if damaged[1:] else ""
        raise JaxtecError(f"{others[damaged[0]]}{more}")
    named = {Path(path).expanduser().absolute() for path in paths} if others else set()
    for path, why in others.items():
        if path in named or not found:
            raise why
    if not found:
        raise JaxtecError(f"No {wanted} were given. Give a file, a folder or a glob.")
    if names := [path.name for path in others if path.suffix not in (".png", ".gif")]:
        log.info(f"Passed over what is not {wanted}: {listed(names)}.")  # a forecast has pictures


def listed(names: Sequence[object], most: int = 3) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest


def _only(name: str, files: list[MapFile]) -> list[MapFile]:
    products = {file.contents.product for file in files}
    wanted = {product for product in products if product.is_called(name)}
    if products and not wanted:
        choices = {str(product) for product in products} | {each.family for each in products}
        raise unknown_choice("product", name, choices)
    return [file for file in files if file.contents.product in wanted]


def with_stores_whole(files: list[Path]) -> list[Path]:
    """Absolute paths, with the files of each Zarr store replaced by the store."""
    stores: dict[Path, Path | None] = {}

    def store_at(folder: Path) -> Path | None:
        if folder not in stores:
            outer = store_at(folder.parent) if folder != folder.parent else None
            stores[folder] = outer or (folder if is_zarr(folder) else None)
        return stores[folder]

    return list(dict.fromkeys(store_at(file.parent) or file for file in map(Path.absolute, files)))


def _with_progress(paths: list[Path]) -> Iterable[Path]:
    if len(paths) < _MANY_FILES or not sys.stderr.isatty():
        return paths
    from tqdm import tqdm

    return tqdm(paths, "Reading maps", unit="file", leave=False)


def _read_all(paths: list[Path]) -> list[MapFile | JaxtecError]:
    home = cache.folder()

    def parse(path: Path) -> MapFile | JaxtecError:
        try:
            return cache.parse(path, home)
        except JaxtecError as error:
            return type(error)(str(error))  # its traceback would hold on to the file's bytes

    known = {path: cache.recall(path, home) for path in paths}
    new = [path for path in paths if known[path] is None]
    parsed = dict(zip(new, map(parse, _with_progress(new)), strict=True))
    results = [known[path] or parsed[path] for path in paths]
    if any(isinstance(result, MapFile) for result in parsed.values()):
        cache.prune(home, (file for file in results if isinstance(file, MapFile)))
    return results
