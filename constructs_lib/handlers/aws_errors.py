"""AWS errors that mean that there is nothing to do."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import ClientError


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    """Pass over AWS errors with these codes."""
    try:
        yield
    except ClientError as error:
        if error.response["Error"]["Code"] not in codes:
            raise
