"""What the benchmark is. Any change to its images or its scores needs a new `VERSION`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.cases import ATROPHY, HEALTHY, RESAMPLED, Case
from bids_lesionsim.segmenters.registry import SegmenterOptions
from bids_lesionsim.study.design import Study

VERSION = "lesionsim-1"

# The paper's two hosts, aged 23 and 61, and one of 83 with large ventricles.
HOSTS = ("1004", "1116", "1125")
RESCANNED = ("1004", "1018")
# They have 1, 8 and 50 ml of lesions, so only the last has enough for the dose.
DONORS = ("lj07", "lj26", "lj19")
DOSE = Case("lesion", "lj19", 15.0)

_CASES = (HEALTHY, RESAMPLED, ATROPHY, *(Case("lesion", donor) for donor in DONORS), DOSE)
IMAGES = {
    *((f"sub-{host}_ses-1", case) for host in HOSTS for case in _CASES),
    *((f"sub-{person}_ses-{session}", HEALTHY) for person in RESCANNED for session in (1, 2)),
}
TIMED_IMAGE = f"sub-{HOSTS[0]}_ses-1", Case("lesion", "lj26")


def studies(
    sourcedata: Path,
    methods: Sequence[str],
    options: SegmenterOptions,
    imports: Mapping[str, Path | str],
) -> tuple[Study, Study]:
    """The hosts with their grafts and atrophy, and the pairs of scans as they are."""
    rescans = Study(
        healthy_dir=sourcedata / "healthy",
        atlas_dir=sourcedata / "atlases",
        methods=methods,
        controls=(),
        selection=Selection(participants=RESCANNED),
        segmenter_options=options,
        imports=imports,
    )
    assert DOSE.dose_ml
    grafts = replace(
        rescans,
        ms_dirs=(sourcedata / "ms",),
        controls=("atrophy",),
        loads_ml=(DOSE.dose_ml,),
        selection=Selection(participants=HOSTS, sessions=("1",)),
    )
    return grafts, rescans
