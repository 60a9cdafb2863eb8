"""How the commands print findings."""

from constructs_lib.config.findings import Finding
from constructs_lib.config.wording import counted, printable

__all__ = ["as_json", "counted", "printable"]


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
