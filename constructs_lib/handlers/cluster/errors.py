"""The ways in which a step ends early, and which errors are worth trying again."""

import re

_PASSING = re.compile(
    r"Throttl|Rate exceeded|RequestLimitExceeded|Request limit exceeded|TooManyRequests|SlowDown"
    r"|reduce your request rate|reached max retries|Service ?(is )?Unavailable|Internal ?(Server )?(Error|Failure)"
    r"|RequestTimeout|OperationAborted|conflicting conditional operation|Could not connect to the endpoint"
    r"|(Read|Connect) timeout on endpoint|Connection was closed"
    # Someone else changed the cluster between our look and our call. The next look will show how.
    r"|Cluster \S+ already exists|_IN_PROGRESS (state|status)|concurrent update of the status"
    r"|Could not retrieve compute fleet status",
    re.IGNORECASE,
)
_DENIED = re.compile(r"AccessDenied|Access Denied|not authorized|UnauthorizedOperation|Forbidden", re.IGNORECASE)
_URL_QUERY = re.compile(r"(https?://[^\s?'\"]+)\?[^\s'\"]+")
_URL_PASSWORD = re.compile(r"(://)[^\s/@]+@")


class Wait(Exception):  # noqa: N818  (it is no error)
    """There is nothing more to do until something else has happened. The text says what."""


class Failure(Exception):  # noqa: N818
    """The request cannot be met, however often it is tried. The text is for the operator, and its causes come first."""

    def __init__(self, *lines: str) -> None:
        super().__init__("\n".join(filter(None, lines)))


class PclusterError(Exception):
    """pcluster refused a call, perhaps only for the moment."""


def is_passing(error: Exception) -> bool:
    """Whether the same call may well work in a moment."""
    return not isinstance(error, Failure) and bool(_PASSING.search(str(error)))


def is_denial(error: Exception) -> bool:
    """Whether IAM refused a call, as it does for a while after a policy has changed."""
    return not isinstance(error, Failure) and bool(_DENIED.search(str(error)))


def describe(error: Exception) -> str:
    """The error as the operator should read it, less the parts of any URL that may be credentials."""
    text = str(error) if isinstance(error, Failure | PclusterError | Wait) else f"{type(error).__name__}: {error}"
    return _URL_PASSWORD.sub(r"\1", _URL_QUERY.sub(r"\1", text))
