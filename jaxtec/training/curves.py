"""Training curves, as JSON lines and for TensorBoard."""

import json
import os
import time
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from jaxtec import sharding

FILE_NAME = "log.jsonl"


class Curves:
    """Writes at once rather than from a thread, so that a full disk is an ordinary error."""

    def __init__(self, workdir: Path, step: int, length: int, simulated: bool) -> None:
        """Continues from `step`, when the log was `length` bytes; later rows are redone."""
        self._silent = not sharding.is_main_host()
        self._label = {"simulated": True} if simulated else {}
        if self._silent:
            return
        self._lines = (workdir / FILE_NAME).open("ab", buffering=0)
        self._lines.truncate(min(length, self._lines.tell()))
        folder = workdir.resolve().joinpath("tensorboard", *self._label)  # TensorBoard's run name
        folder.mkdir(parents=True, exist_ok=True)
        self._events = EventsWriter(str(folder / "events"), f".{step}")
        self._event(step + 1, session_log=SessionLog(status=SessionLog.START))

    def add(self, step: int, **values: float) -> None:
        if self._silent:
            return
        self._lines.write(json.dumps({"step": step, **values, **self._label}).encode() + b"\n")
        for name, value in values.items():
            self._event(step, summary=scalar(name, value))

    def length(self) -> int:
        return 0 if self._silent else self._lines.seek(0, os.SEEK_END)

    def close(self) -> None:
        if not self._silent:
            self._lines.close()
            self._events.close()

    def _event(self, step: int, **content: object) -> None:
        self._events.write_event(Event(wall_time=time.time(), step=step, **content))
        self._events.flush()
