"""What a check found wrong with a scan, or with a method's result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

# failure: nothing can be measured. cut: these structures are not wholly in the scan.
# implausible: these structures' labels cannot be right. doubt: the numbers stand, with a warning.
Severity = Literal["failure", "cut", "implausible", "doubt"]


@dataclass(frozen=True)
class Finding:
    """`message` is one or two sentences for the user; `structures` are names."""

    severity: Severity
    message: str
    structures: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Finding":
        return cls(content["severity"], content["message"], tuple(content["structures"]))


def failure_among(findings: Iterable[Finding]) -> str:
    """Why nothing can be measured; empty if something can."""
    return " ".join(finding.message for finding in findings if finding.severity == "failure")


def named_in(findings: Iterable[Finding], *severities: Severity) -> set[str]:
    return {name for f in findings if f.severity in severities for name in f.structures}
