"""A work directory belongs to one run, and to one process of it at a time."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jaxtec import sharding
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.model_file import require_known_version
from jaxtec.io.paths import replacing

FORMAT_VERSION = 1
_RECORD = "run.json"
_OUTPUTS = ("model.safetensors", "checkpoints", "log.jsonl", "metrics.json", "report.html")


def default_workdir(name: str, identity: dict[str, Any]) -> Path:
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return Path("runs") / f"{name}-{digest[:8]}"


@contextmanager
def claimed(workdir: Path, identity: dict[str, Any]) -> Iterator[None]:
    """Holds the directory for the run with this identity: its settings and its data's digests."""
    _require_same_run(workdir, identity)  # before the lock, so that another run's stays untouched
    if workdir.is_file():
        raise JaxtecError(f"{workdir} is a file. Give --workdir a folder.")
    lock = FileLock(workdir / ".lock")
    if sharding.is_main_host():
        workdir.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise JaxtecError(
                f"Another process is training in {workdir}. Wait for it, or use another --workdir."
            ) from None
    try:
        if sharding.is_main_host() and not _require_same_run(workdir, identity):
            with replacing(workdir / _RECORD) as partial:
                partial.write_text(json.dumps({"version": FORMAT_VERSION, **identity}, indent=1))
        yield
    finally:
        lock.release()


def _require_same_run(workdir: Path, identity: dict[str, Any]) -> bool:
    """Whether this run has been here before; an error if something else has."""
    path = workdir / _RECORD
    taken = [name for name in _OUTPUTS if (workdir / name).exists()]
    if not path.exists():
        if taken:
            raise JaxtecError(
                f"{workdir} already holds {', '.join(taken)}, but no {_RECORD} that says from "
                "which run. Nothing was changed. Use another --workdir."
            )
        return False
    try:
        record = json.loads(path.read_bytes())
        version = int(record["version"])
    except (ValueError, KeyError, TypeError):
        raise JaxtecError(f"{path} is damaged. Restore it, or use another --workdir.") from None
    require_known_version(version, FORMAT_VERSION, path)
    if not taken:  # it stopped before it had any result, perhaps for a setting now corrected
        return False
    # A setting that the record lacks did not exist when the run began.
    changes = [
        f"the {key} differ" if " " in key else f"{key} was {record[key]!r} and is now {value!r}"
        for key, value in json.loads(json.dumps(identity)).items()
        if record.get(key, value) != value
    ]
    if changes:
        more = f"; and {len(changes) - 4} more" if len(changes) > 4 else ""
        raise JaxtecError(
            f"{workdir} holds a run with another config or other data: {'; '.join(changes[:4])}"
            f"{more}. Nothing was changed. Use another --workdir, with "
            f"--config.train.init_from={workdir} if you want to go on from its weights."
        )
    return True
