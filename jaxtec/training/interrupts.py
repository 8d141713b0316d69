"""Holding back Ctrl-C and SIGTERM until a checkpoint is saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields a list that gains each signal received. A second Ctrl-C is not held back."""
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)


def stop_as(number: int) -> BaseException:
    """What the signal would have done, as an exception."""
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
