"""Histories made to look like those of a rapid product."""

import numpy as np

from jaxtec.series.samples import Inputs

_NOISY_HOURS = 8


def as_if_rapid(window: Inputs, random: np.random.Generator) -> Inputs:
    """One window, with errors that build up towards the origin and the same hour of each day.

    The end of a rapid file lacks the next day's observations. Its error there is about as
    large as the change from day to day, and much the same each day. Only the newest day keeps
    its last map: on the others, the next file's first map replaces it.
    """
    maps = window.maps.copy()
    ends = np.flatnonzero(window.present)[::-24].tolist()

    def error() -> np.ndarray:
        first, second = maps[random.choice(ends, 2, replace=False)]
        # Mirrored, so that it tells nothing about this window's own weather.
        change = (first - second)[::-1]
        return change - change.mean(1, keepdims=True)

    gain, fading = random.uniform(0.3, 1), np.exp(random.uniform(-0.5, 1.7))
    lasting = 0.8 * error()
    errors = [gain * (lasting + 0.6 * error()) for _ in ends]
    if random.random() < 0.3:
        errors[0] = errors[0] + random.normal(0, errors[0].std(), lasting.shape)
    for end, field in zip(ends, errors, strict=True):
        for age in range(int(end != ends[0]), min(_NOISY_HOURS, end + 1)):
            turn = age * maps.shape[-1] // 36  # it follows the Sun in part
            maps[end - age] += np.exp(-age / fading) * np.roll(field, turn, -1)
    return window._replace(maps=maps)
