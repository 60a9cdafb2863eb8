"""Writes Image Builder documents from the scripts and templates beside this file."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template

#: The most characters that a component may have in a template.
INLINE_LIMIT = 16_000
_HERE = Path(__file__).parent
_SCRIPT_INDENT = "\n" + " " * 14
_PLAIN_WORD = re.compile(rb"[A-Za-z0-9_./:+=@-]+")
# Image Builder and CloudFormation expand "{{", CDK expands "{Token[" and its number tokens, and YAML or the shell
# would act on the rest.
_NOT_TEXT = re.compile(rb"[\\']|[^\n\t -~]|\{(?=\{|Token\[)|(?<=\{)\{|(?<=-[0-9])\.(?=[0-9]{10,16}e\+289)")


def shell_word(text: str | bytes) -> str:
    """One Bash word that gives back exactly this text, and that nothing on its way to the machine will expand."""
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    if _PLAIN_WORD.fullmatch(data):
        return data.decode()
    escaped = _NOT_TEXT.sub(lambda hit: b"\\" + (hit[0] if hit[0] in b"\\'" else b"x%02x" % hit[0][0]), data)
    return f"$'{escaped.decode()}'"


def shell_script(
    files: Sequence[str], settings: Mapping[str, str | bytes] | None = None, arguments: Sequence[str] = ()
) -> str:
    """Shipped scripts, joined, after the variables and the arguments that they read.

    Their comments are left out, so that rewording one does not rebuild every user's image.
    """
    lines = ["#!/bin/bash", *(f"{name}={shell_word(value)}" for name, value in (settings or {}).items())]
    if arguments:
        lines.append(" ".join(["set --", *map(shell_word, arguments)]))
    for name in files:
        source = (_HERE / "scripts" / f"{name}.sh").read_text(encoding="utf-8").splitlines()
        lines += [line for line in source if line and not line.lstrip().startswith("#")]
    return "\n".join(lines)


def component_document(
    name: str,
    script: str,
    *,
    phase: str = "build",
    timeout_seconds: int = 7200,
    download: tuple[str, str] | None = None,
) -> str:
    """A component that runs one script, after fetching ``download``'s S3 address to its path."""
    source, destination = download or ("", "")
    return _template("download" if download else "component").substitute(
        name=name,
        phase=phase,
        timeout_seconds=timeout_seconds,
        script=script.replace("\n", _SCRIPT_INDENT),
        source=source,
        destination=destination,
    )


def workflow_document(instance_type: str) -> str:
    """A workflow that runs the recipe's tests on this instance type."""
    return _template("test-workflow").substitute(instance_type=instance_type)


def _template(name: str) -> Template:
    return Template((_HERE / "templates" / f"{name}.yaml").read_text(encoding="utf-8"))
