"""Which line of a failed step the acceptance table shows, in whatever order Slurm and the tasks wrote theirs."""

import sys
from itertools import permutations

import pytest

from constructs_lib.addons.acceptance.accept import FailedError, cause_in, run

EXITED = "srun: error: gpu-1: tasks 0-3: Exited with exit code 1"
TERMINATING = "srun: Terminating StepId=6.4"
CANCELLED = "*** STEP 6.4 ON gpu-1 CANCELLED AT 2026-01-02T03:04:05"
#: How slurmstepd starts a line: in older versions, with several nodes on a host, and in newer versions.
PREFIXES = ["slurmstepd: error: ", "slurmstepd-gpu-1: error: ", "[2026-01-02T03:04:05.678] error: "]
WARNING = "[rank0]:[W102 03:04:05 ProcessGroupNCCL.cpp:1] Warning: destroy_process_group() was not called"


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize(
    ("cause", "others"),
    [
        ("No module named 'torch'", ["{}" + CANCELLED + " ***", "pyxis: imported docker image: torch"]),
        ("RuntimeError: no GPU", ["{}" + CANCELLED + " DUE TO TASK FAILURE ***", WARNING]),
        ("{}execve(): python: No such file or directory", ["{}" + CANCELLED + " ***"]),
        ("{}pyxis:     [ERROR] 401 Unauthorized", ["{}pyxis: child 7 failed with error code: 1", "[INFO] Querying"]),
        ("{}" + CANCELLED + " DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***", ["Connection reset by peer"]),
        ("srun: error: gpu-2: task 4: Segmentation fault", ["{}" + CANCELLED + " ***", WARNING]),
        (EXITED, ["{}" + CANCELLED + " ***", ""]),
    ],
    ids=["task", "warning at exit", "no program", "no image", "node lost", "signal", "silent task"],
)
def test_the_cause_is_the_same_in_any_order(prefix, cause, others):
    lines = [line.format(prefix) for line in (cause, *others, EXITED, TERMINATING)]
    assert {cause_in("\n".join(order)) for order in permutations(lines)} == {lines[0]}


def test_of_a_traceback_it_is_the_last_line():
    assert cause_in(f"Traceback (most recent call last):\n{EXITED}\n  import torch\nImportError\n\n") == "ImportError"


def test_of_a_refused_allocation_it_is_slurms_first_error():
    refusal = "salloc: error: invalid partition specified: x"
    assert cause_in(f"salloc: a note\n{refusal}\nsalloc: error: Job submit/allocate failed\n") == refusal


@pytest.mark.parametrize(
    ("program", "failure"), [("exit(3)", "ended with 3"), (r"import os; os.write(2, b'caf\xe9!'); exit(1)", "caf.!")]
)
def test_no_output_or_output_that_is_not_text_is_still_a_failure(program, failure):
    with pytest.raises(FailedError, match=failure):
        run(sys.executable, "-c", program)
