"""Hands a scan to an outside program, and takes its labels back to the scan's grid."""

from collections.abc import Mapping
from pathlib import Path

from bids_lesionsim.anatomy.schemes import with_all_values
from bids_lesionsim.errors import InputError
from bids_lesionsim.external import Job
from bids_lesionsim.imaging.conventional import conventional
from bids_lesionsim.imaging.io import read_labels, write_volume
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Labels, Volume


def hand_over(volume: Volume, job: Job, name: str = "T1w") -> Path:
    """A copy in the job's folder, whose name and header tell nothing of where it came from."""
    path = job.folder / f"{name}.nii.gz"
    write_volume(path, conventional(volume))
    return path


def take_back(output: str | Path, scheme: Mapping[int, int], t1w: Image, job: Job) -> Labels:
    """What a program made of `hand_over(t1w)`, on whatever grid of the same world it chose."""
    try:
        labels = read_labels(job.output(output), with_all_values(scheme))
    except InputError as error:
        raise job.failure(f"The program's result cannot be used: {error}".rstrip(".")) from error
    labels = resample(labels, conventional(t1w).grid)
    if not labels.data.any():
        raise job.failure(f"{output} has none of the expected label values within the scan")
    return Labels(labels.data, t1w.grid)
