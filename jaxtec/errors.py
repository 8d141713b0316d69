"""The errors that a user sees: one message with the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class JaxtecError(ValueError):
    """Bad input or settings. The command line prints it without a traceback."""

    exit_code = 1


class StaleMapsError(JaxtecError):
    """The newest maps are too old to forecast the days asked for."""

    exit_code = 3


class NetworkError(JaxtecError):
    """A server could not be reached, or did not deliver a usable file."""

    exit_code = 4


def unknown_choice(kind: str, name: str, choices: Iterable[str]) -> JaxtecError:
    """The error for a misspelt name, with the nearest valid one or else all of them."""
    valid = sorted(choices)
    nearest = get_close_matches(name, valid, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return JaxtecError(f"There is no {kind} {name!r}.{hint} Choose from: {', '.join(valid)}.")
