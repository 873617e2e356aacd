"""A small whole study of synthetic people, with no download."""

from pathlib import Path

from bids_lesionsim.open_data.demo_datasets import make_demo_datasets
from bids_lesionsim.study.design import Study
from bids_lesionsim.study.group import run_group
from bids_lesionsim.study.participant import run_participant


def run_demo(folder: Path | str, *, nprocs: int | None = None) -> Path:
    """Make the datasets in `folder/data`, study them in `folder/study`, and return the report."""
    datasets = make_demo_datasets(Path(folder) / "data")
    out = Path(folder) / "study"
    study = Study(datasets.healthy, [datasets.ms], datasets.atlases)
    run_participant(study, out, nprocs=nprocs)
    return run_group(out, nprocs=nprocs)
