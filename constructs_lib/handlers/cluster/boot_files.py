"""The two objects through which the head node boots."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .layout import SCRIPT_LIST_KEY, STUB_KEY


def boot_files(scripts: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """The stub and its list, by key. The list is quoted here, where every token has its value."""
    calls = (shlex.join(["run_script", script["Name"], script["Url"], *script.get("Args", ())]) for script in scripts)
    return {
        STUB_KEY: Path(__file__).with_name("boot_stub.sh").read_text(),
        SCRIPT_LIST_KEY: "".join(f"{call}\n" for call in calls),
    }
