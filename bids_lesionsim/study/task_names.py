"""The names of a study's tasks. They are also the paths of their records."""

from bids_lesionsim.model.cases import Case


def case_task(host: str, case: str) -> str:
    return f"case/{host}/{case}"


def dictionary_task(donor: str) -> str:
    return f"dictionary/{donor}"


def brain_task(host: str) -> str:
    return f"brain/{host}"


def preparation_task(scan: str) -> str:
    return f"tissue/{scan}"


def labels_task(host: str, case: Case) -> str:
    """The task that writes a case's manual labels."""
    return f"labels-{case.label}/{host}" if case.is_deformed else f"labels/{host}"


def fill_task(host: str, case: str, variant: str) -> str:
    return f"{variant}/{host}/{case}"


def segment_task(host: str, case: str, method: str) -> str:
    return f"seg-{method}/{host}/{case}"


def score_task(host: str, case: str, method: str) -> str:
    return f"score/{host}/{case}_{method}"
