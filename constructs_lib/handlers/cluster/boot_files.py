"""The objects through which nodes boot."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .layout import LOGIN_LIST_KEY, SCRIPT_LIST_KEY, STUB_KEY

Step = Mapping[str, Any]


def step_arguments(step: Step) -> list[str]:
    """The arguments with which the stub runs one script."""
    files = [word for file in step.get("Files", ()) for word in ("--file", file["Name"], file["Url"])]
    return [*files, "--run", step["Name"], step["Url"], *step.get("Args", ())]


def boot_files(head_node: Sequence[Step], login_nodes: Sequence[Step] = ()) -> dict[str, str]:
    """The stub and its lists, by key. A list is quoted here, where every token has its value."""

    def script_list(steps: Sequence[Step]) -> str:
        return "".join(f"run_script {shlex.join(step_arguments(step))}\n" for step in steps)

    return {
        STUB_KEY: Path(__file__).with_name("boot_stub.sh").read_text(),
        SCRIPT_LIST_KEY: script_list(head_node),
        LOGIN_LIST_KEY: script_list(login_nodes),
    }
