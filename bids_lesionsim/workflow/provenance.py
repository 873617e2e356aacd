"""What a result depends on besides other results: settings, tools and input files."""

from collections.abc import Mapping

# Named values in named sections, worded for the user to read.
Provenance = Mapping[str, Mapping[str, str]]


def method_section(name: str) -> str:
    return f"method {name}"


def differences(before: Provenance, after: Provenance) -> str:
    """A line for each value that differs, in the sections that both have."""
    return "".join(
        f"  {section}: {key} was {old.get(key, 'absent')}, and is now {new.get(key, 'absent')}\n"
        for section in sorted(before.keys() & after.keys())
        for old, new in [(before[section], after[section])]
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key)
    )
