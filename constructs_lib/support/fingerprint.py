"""Hashes that are the same at every synth."""

import hashlib
import json
from typing import Any

from aws_cdk import Stack
from constructs import Construct


def fingerprint(scope: Construct, values: Any) -> str:
    """A short hash of plain data. Tokens count as the expressions they stand for, since their numbering varies."""
    resolved = Stack.of(scope).resolve(values)
    return hashlib.sha256(json.dumps(resolved, sort_keys=True).encode()).hexdigest()[:16]
