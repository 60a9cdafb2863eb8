"""Turns findings into synth errors and warnings.

Constructors do not raise on a bad value. They report it here and carry on, so that one synth lists every mistake.
"""

from collections.abc import Callable, Iterable

import jsii
from aws_cdk import Annotations
from constructs import Construct, IConstruct, IValidation

from ..config.findings import Finding

_SILENCED = "pcluster-cdk:silenced-rule"


def silence_rule(scope: IConstruct, rule: str, *, reason: str) -> None:
    """Silence a rule, error or warning, for a construct and everything under it.

    Args:
        scope: An app, a stage, a stack or one construct.
        rule: The id that the finding starts with, such as ``lustre-capacity``.
        reason: Why the rule is wrong here. It is recorded in the cloud assembly.
    """
    scope.node.add_metadata(_SILENCED, {"rule": rule, "reason": reason})


def report(construct: Construct, findings: Iterable[Finding]) -> None:
    """Report at synth what is already known to be wrong with a construct."""
    known = list(findings)
    if known:
        report_at_synth(construct, lambda: known)


def report_at_synth(construct: Construct, find: Callable[[], Iterable[Finding]]) -> None:
    """Ask for findings once the app is complete, for a construct that can be added to."""
    construct.node.add_validation(_Validation(construct, find))


@jsii.implements(IValidation)
class _Validation:
    def __init__(self, construct: Construct, find: Callable[[], Iterable[Finding]]) -> None:
        self._construct = construct
        self._find = find

    def validate(self) -> list[str]:
        findings = list(dict.fromkeys(self._find()))
        silenced = _silenced_rules(self._construct) if findings else set()
        errors = []
        for finding in findings:
            if finding.rule in silenced:
                continue
            where = f"  {finding.dotted_path}" if finding.path else ""
            text = f"{finding.level} {finding.rule}{where}\n    {finding.message}"
            if finding.level == "error":
                errors.append(text)
            else:
                Annotations.of(self._construct).add_warning_v2(f"pcluster-cdk:{finding.rule}", text)
        return errors


def _silenced_rules(construct: Construct) -> set[str]:
    return {
        entry.data["rule"]
        for scope in construct.node.scopes
        for entry in scope.node.metadata
        if entry.type == _SILENCED
    }
