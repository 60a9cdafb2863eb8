"""How the commands print findings."""

from constructs_lib.config.findings import Finding


def as_json(file: str, finding: Finding) -> dict[str, object]:
    """A finding in the form that other programs read."""
    return {
        "level": finding.level,
        "rule": finding.rule,
        "file": file,
        "line": finding.line,
        "path": finding.dotted_path,
        "message": finding.message,
    }


def printable(text: str) -> str:
    """The text without the line breaks and escape codes that a key in a file may hold."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def counted(count: int, thing: str) -> str:
    """``1 error``, ``2 errors``."""
    return f"{count} {thing}{'' if count == 1 else 's'}"
