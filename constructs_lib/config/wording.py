"""Small pieces that messages share."""

import difflib
from collections.abc import Iterable

from constructs_lib.config.tokens import is_unknown

_LONGEST_VALUE = 120


def shown(value: object) -> str:
    """A value as a message quotes it: on one line, and never very long."""
    if is_unknown(value):
        return "a value known only at deploy"
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    if value is None:
        return "empty"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge number"
    text = repr(value) if isinstance(value, str) else str(value)
    if not isinstance(value, str) and " at 0x" in text:
        return f"an object of the type {type(value).__name__}"
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def listed(values: Iterable[object], conjunction: str = "or") -> str:
    """``a, b or c``."""
    words = [str(value) for value in values]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, thing: str) -> str:
    """``1 node`` or ``2 nodes``."""
    return f"{count} {thing}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """The text without the line breaks and escape codes that a key in a file may hold."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The choice that the word most likely stands for, whatever its case."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:_LONGEST_VALUE].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str:
    """A sentence to append, with its leading space, or nothing when no choice is close."""
    match = closest(word, choices, cutoff)
    return f" Did you mean {match}?" if match else ""
