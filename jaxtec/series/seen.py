"""The frames that a run learned from, in a form that finds them again without their dates."""

import hashlib
from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxtec.times import Period

BLANK = 0  # the fingerprint of a frame without a pattern, which unrelated arrays may share


def fingerprints(frames: np.ndarray) -> np.ndarray:
    """64 bits for each of the float32 (time, channel, y, x)."""
    digests = b"".join(hashlib.sha256(frame.tobytes()).digest()[:8] for frame in frames)
    varies = (np.fmax.reduce(frames, (2, 3)) > np.fmin.reduce(frames, (2, 3))).any(1)
    return np.where(varies, np.frombuffer(digests, "<u8"), np.uint64(BLANK))


@dataclass(frozen=True, eq=False)
class SeenFrames:
    periods: tuple[Period, ...]  # in the times of the run's own data
    first_frame: int  # as in `FieldLayout`: 0 if those times are real
    prints: np.ndarray | None = None  # oldest first; None from a model file that has none

    def as_json(self) -> dict[str, Any]:
        prints = self.prints
        return {
            "periods": list(map(str, self.periods)),
            "first_frame": self.first_frame,
            "prints": None if prints is None else b64encode(prints.astype("<u8").data).decode(),
        }

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        text = record["prints"]
        prints = None if text is None else np.frombuffer(b64decode(text), "<u8")
        return cls(tuple(map(Period.parse, record["periods"])), record["first_frame"], prints)

    def among(self, prints: np.ndarray) -> np.ndarray:
        """Which of these frames were seen. A blank one counts only next to others that were."""
        known = np.isin(prints, () if self.prints is None else self.prints)
        telling = np.flatnonzero(prints != BLANK)
        beside = np.pad(known[telling], 1)
        place = np.searchsorted(telling, np.arange(len(prints)))
        return known & (beside[place] | beside[place + 1])
