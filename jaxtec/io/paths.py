"""Finding the files that a user names, and writing files whole or not at all."""

import glob
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from jaxtec.errors import JaxtecError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def cache_folder() -> Path:
    """Where downloads, parsed maps and compiled programs are kept."""
    return Path(os.environ.get("JAXTEC_CACHE") or platformdirs.user_cache_dir("jaxtec"))


def find_files(paths: Paths) -> list[Path]:
    """Every file named by files, folders (searched to any depth) and globs, sorted, once each."""
    found: set[Path] = set()
    for name in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(name).expanduser()
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        files = [file for match in matches for file in _files_in(match)]
        if not files:
            problem = "holds no files" if path.exists() else "does not exist"
            raise JaxtecError(f"{name} {problem}. Give a file, a folder or a glob.")
        found.update(files)
    return sorted(found)


def _files_in(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:  # a link may lead back to an enclosing folder
        for child in path.iterdir():
            if not child.name.startswith("."):
                yield from _files_in(child, (*above, real))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write, which takes the place of `path` once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
